//! The viewer: a web page, the packets from which it draws, and the server for both.

mod error;
mod guards;
mod http;
mod mesh_handler;
mod packet;
mod page;
mod responses;
mod result_handler;
mod route;
mod saved_page;
mod server;
mod watcher;
mod zoom;

pub use self::error::ViewerError;
pub use self::mesh_handler::MeshHandler;
pub use self::result_handler::ResultHandler;
pub use self::route::{Route, RouteHandler};
pub use self::saved_page::write_page;
pub use self::server::Server;
