//! The middleware that restricts the server to one user of a shared machine.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

/// The `Host` names that no page of another site can have.
const LOOPBACK_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// Prevents other sites from reading, framing or caching `response`.
pub(crate) async fn add_security_headers(response: Response) -> impl IntoResponse {
    let headers = [
        ("cache-control", "no-store"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        ("content-security-policy", "frame-ancestors 'none'"),
        ("cross-origin-resource-policy", "same-origin"),
    ];
    (headers, response)
}

/// Rejects a request unless it is a GET or HEAD to a loopback host, with `token` in its path.
pub(crate) async fn authorize_request(
    State(token): State<Arc<str>>,
    request: Request,
    next: Next,
) -> Response {
    if !has_loopback_host(request.headers()) {
        let message = "The Host header must be localhost, 127.0.0.1 or [::1].";
        return (StatusCode::FORBIDDEN, message).into_response();
    }
    let (request_token, _) = split_token(request.uri());
    if !bool::from(request_token.as_bytes().ct_eq(token.as_bytes())) {
        let message = "Open the complete URL that `kohort view` printed, up to its last slash.";
        return (StatusCode::FORBIDDEN, message).into_response();
    }
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        let message = "The method must be GET or HEAD.";
        return (StatusCode::METHOD_NOT_ALLOWED, message).into_response();
    }
    next.run(request).await
}

/// Splits `/token/route` into the token and the route. Both are empty for any other form.
pub(crate) fn split_token(uri: &Uri) -> (&str, &str) {
    let url = uri
        .path_and_query()
        .and_then(|url| url.as_str().strip_prefix('/'));
    url.and_then(|url| url.split_once('/')).unwrap_or_default()
}

/// Whether there is exactly one `Host` header, and it names the loopback interface. The port is
/// ignored, since a tunnel may change it.
fn has_loopback_host(headers: &HeaderMap) -> bool {
    let hosts: Vec<_> = headers.get_all(header::HOST).iter().collect();
    let [host] = hosts[..] else {
        return false;
    };
    let host = host.to_str().unwrap_or_default();
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    };
    LOOPBACK_HOSTS
        .iter()
        .any(|loopback| name.eq_ignore_ascii_case(loopback))
}
