//! The HTTP/1 transport of a router, with limits on each request.
//!
//! `axum::serve` can set neither a size limit nor a timeout for the request header.

use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use kohort_model::{Error, Result};
use tokio::net::{TcpListener, TcpStream};

/// Browsers send the cookies of every server on localhost, so a request can be much longer than
/// this server needs.
const MAX_REQUEST_BYTES: usize = 1 << 16;
/// A connection is closed if a request header is incomplete after this time.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// The delay after a failed `accept`, which would otherwise spin without free file descriptors.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// Serves each connection in its own task, so that a stalled client delays no other. Never returns.
pub(crate) async fn accept_connections(listener: TcpListener, router: Router) {
    loop {
        match listener.accept().await {
            // An error ends only that connection, so the task's result is not needed.
            Ok((stream, _)) => drop(tokio::spawn(serve_connection(stream, router.clone()))),
            Err(_) => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
        }
    }
}

/// Serves requests until the connection closes, times out, or sends a malformed request.
async fn serve_connection(stream: TcpStream, router: Router) -> Result<()> {
    stream.set_nodelay(true)?;
    let connection = http1::Builder::new()
        .max_buf_size(MAX_REQUEST_BYTES)
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    connection.await.map_err(Error::from_library)
}
