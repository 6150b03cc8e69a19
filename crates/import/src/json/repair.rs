//! Repairs events whose strings were written without escaping.
//!
//! Kineto copies names into its output as they are, so a quote, a backslash or a control byte in
//! one makes the file invalid JSON.

use std::fmt::Write;

/// The length of the broken object at the start of `text`, judged by what follows it: the next
/// object, or the end of the array and then of the enclosing object or its next key.
pub(super) fn element_length(text: &str) -> Option<usize> {
    let ends_element = |after: &str| match after.as_bytes().first() {
        None => false,
        Some(b',') => {
            let next = after[1..].trim_ascii_start();
            next.is_empty() || next.strip_prefix('{').is_some_and(starts_with_key)
        }
        Some(b']') => {
            let next = after[1..].trim_ascii_start();
            matches!(next.trim_ascii_end(), "" | "}")
                || next.strip_prefix(',').is_some_and(starts_with_key)
        }
        Some(_) => false,
    };
    let ends = memchr::memchr_iter(b'}', text.as_bytes()).map(|at| at + 1);
    ends.into_iter().find(|&end| ends_element(text[end..].trim_ascii_start()))
}

/// Escapes the content of every string. A quote ends a string only where JSON could go on after it.
pub(super) fn escape_strings(element: &str) -> String {
    let mut repaired = String::with_capacity(element.len() + 16);
    let mut containers = Vec::new();
    let (mut in_string, mut is_value) = (false, false);
    for (position, c) in element.char_indices() {
        match c {
            '"' if !in_string => in_string = true,
            '"' => {
                let after = &element[position + 1..];
                let in_array = containers.last() == Some(&'[');
                in_string = (is_value || in_array) && !ends_value(after, in_array);
                if in_string {
                    repaired.push('\\');
                }
            }
            '\\' if in_string => repaired.push('\\'),
            '\0'..' ' if in_string => {
                let _ = write!(repaired, "\\u{:04x}", c as u32);
                continue;
            }
            _ if in_string => {}
            '{' | '[' => {
                containers.push(c);
                is_value = false;
            }
            '}' | ']' => drop(containers.pop()),
            ':' | ',' => is_value = c == ':',
            _ => {}
        }
        repaired.push(c);
    }
    repaired
}

fn ends_value(after: &str, in_array: bool) -> bool {
    let after = after.trim_ascii_start();
    match after.as_bytes().first() {
        Some(b',') if in_array => after[1..].trim_ascii_start().starts_with('"'),
        Some(b',') => starts_with_key(&after[1..]),
        Some(&closer) if closer == (if in_array { b']' } else { b'}' }) => {
            let next = after[1..].trim_ascii_start();
            next.is_empty() || next.starts_with([',', '}', ']'])
        }
        _ => false,
    }
}

fn starts_with_key(text: &str) -> bool {
    let Some(text) = text.trim_ascii_start().strip_prefix('"') else { return false };
    let length = text.bytes().take(64).position(|byte| byte == b'"');
    length.is_some_and(|length| text[length + 1..].trim_ascii_start().starts_with(':'))
}
