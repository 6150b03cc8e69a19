//! The stdio transport.

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;

use crate::{MAX_REQUEST_BYTES, ServeError, Server, block_on};

/// Serves until the client closes standard input.
pub fn serve_stdio(server: Server) -> Result<(), ServeError> {
    block_on(async {
        let transport = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout());
        match server.serve(transport.with_max_line_length(MAX_REQUEST_BYTES)).await {
            Ok(session) => {
                session.waiting().await.map(drop).map_err(|e| ServeError::Session(e.to_string()))
            }
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(ServeError::Session(error.to_string())),
        }
    })
}
