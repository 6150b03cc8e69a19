//! The HTTP+SSE transport of protocol revision 2024-11-05, which rmcp no longer provides.
//!
//! `GET /sse` opens a session. Its first event names the address to POST messages to, and every
//! reply arrives on the stream.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::{get, post};
use futures::channel::mpsc;
use futures::{StreamExt, stream};
use rmcp::ServiceExt;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::{MAX_REQUEST_BYTES, Server};

const QUEUED_MESSAGES: usize = 64;

type Inbox = tokio::sync::mpsc::Sender<ClientJsonRpcMessage>;

struct Sessions {
    server: Server,
    stop: CancellationToken,
    inboxes: Mutex<HashMap<String, Inbox>>,
}

/// Owned by the event stream, so that a session ends, and its calls stop, when its client goes.
struct Session {
    sessions: Arc<Sessions>,
    id: String,
    end: CancellationToken,
}

#[derive(Deserialize)]
struct Address {
    #[serde(rename = "sessionId")]
    session_id: String,
}

pub(super) fn routes(server: Server, stop: CancellationToken) -> Router {
    Router::new()
        .route("/sse", get(open))
        .route("/messages", post(deliver))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .with_state(Arc::new(Sessions { server, stop, inboxes: Mutex::default() }))
}

async fn open(State(sessions): State<Arc<Sessions>>) -> impl IntoResponse {
    let (inbox, mut received) = tokio::sync::mpsc::channel(QUEUED_MESSAGES);
    let (outbox, replies) = mpsc::channel::<ServerJsonRpcMessage>(QUEUED_MESSAGES);
    let session = Session {
        sessions: sessions.clone(),
        id: super::new_secret(),
        end: sessions.stop.child_token(),
    };
    sessions.inboxes().insert(session.id.clone(), inbox);

    let (server, end) = (sessions.server.clone(), session.end.clone());
    let requests = stream::poll_fn(move |context| received.poll_recv(context));
    tokio::spawn(async move {
        if let Ok(running) = server.serve_with_ct((outbox, requests), end).await {
            let _ = running.waiting().await;
        }
    });

    let endpoint =
        Event::default().event("endpoint").data(format!("/messages?sessionId={}", session.id));
    let ended = session.end.clone().cancelled_owned();
    let messages = replies.map(move |reply| {
        let _held = &session;
        serde_json::to_string(&reply).map(|json| Event::default().event("message").data(json))
    });
    Sse::new(stream::iter([Ok(endpoint)]).chain(messages).take_until(ended))
        .keep_alive(KeepAlive::default())
}

async fn deliver(
    State(sessions): State<Arc<Sessions>>,
    Query(address): Query<Address>,
    body: Bytes,
) -> (StatusCode, &'static str) {
    let gone = (StatusCode::NOT_FOUND, "No such session. Open one with GET /sse.\n");
    let Some(inbox) = sessions.inboxes().get(&address.session_id).cloned() else { return gone };
    let Ok(message) = serde_json::from_slice(&body) else {
        return (StatusCode::BAD_REQUEST, "The body is not a JSON-RPC message.\n");
    };
    inbox.send(message).await.map_or(gone, |()| (StatusCode::ACCEPTED, ""))
}

impl Sessions {
    fn inboxes(&self) -> MutexGuard<'_, HashMap<String, Inbox>> {
        self.inboxes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.sessions.inboxes().remove(&self.id);
        self.end.cancel();
    }
}
