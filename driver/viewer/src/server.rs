//! The HTTP server of the page and its packets.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use kohort_model::{Error, ErrorKind, Result, invalid_data};

use crate::error::ViewerError;
use crate::guards::{add_security_headers, authorize_request, split_token};
use crate::http::accept_connections;
use crate::page::build_page;
use crate::route::{Route, RouteHandler};

/// A server on 127.0.0.1, each of whose paths starts with a random token.
pub struct Server {
    listener: TcpListener,
    port: u16,
    token: Arc<str>,
}

impl Server {
    /// Listens on `port`, or on any free port if it is 0.
    pub fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|cause| ViewerError::PortUnavailable { port, cause })?;
        Ok(Self {
            port: listener.local_addr()?.port(),
            listener,
            token: generate_token()?.into(),
        })
    }

    /// The port on which the server listens.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The URL of the page.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Serves the page and the packets of `handler` until the process ends.
    pub fn serve(self, handler: Arc<dyn RouteHandler>) -> Result<()> {
        let router = Router::new()
            .route("/{token}/", get(Html(build_page())))
            .fallback(serve_packet)
            .with_state(handler)
            .layer(from_fn_with_state(self.token, authorize_request))
            .layer(map_response(add_security_headers));
        self.listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            accept_connections(listener, router).await;
            Ok(())
        })
    }
}

/// Returns 128 random bits in hexadecimal.
fn generate_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| invalid_data!("cannot generate a token: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

async fn serve_packet(State(handler): State<Arc<dyn RouteHandler>>, uri: Uri) -> Response {
    // The handler runs on a blocking thread, so that a zoom delays no other request.
    let task = tokio::task::spawn_blocking(move || {
        let (_, url) = split_token(&uri);
        Route::parse(url).map_or(Ok(None), |route| handler.handle_route(&route))
    });
    match task
        .await
        .unwrap_or_else(|error| Err(Error::from_library(error)))
    {
        Ok(Some(packet)) => packet.into_response(),
        Ok(None) => (StatusCode::NOT_FOUND, "The route does not exist.").into_response(),
        Err(error) if error.kind() == ErrorKind::Usage => {
            (StatusCode::BAD_REQUEST, error.to_string()).into_response()
        }
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
