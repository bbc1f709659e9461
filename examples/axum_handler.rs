//! A service that runs its customers' SQL. Each sees only its own orders, and the rows are sent as
//! they come. A client that hangs up cancels its query.
//!
//! ```sh
//! cargo run --example axum_handler
//! curl 127.0.0.1:3000/7/query --data 'SELECT count(*), sum(total) FROM orders'
//! ```

use std::error::Error;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use sipql::{Format, Policy, Session};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    Ok(axum::serve(listener, service()?).await?)
}

pub fn service() -> sipql::Result<Router> {
    let session = Session::new().with_timeout(Duration::from_secs(5));
    session.register_file("orders", "examples/data/orders.csv")?;
    let policy = Policy::no_files()
        .filter_rows("orders", "customer = $customer")
        .hide_column("orders", "tags");
    Ok(Router::new().route("/{customer}/query", post(query)).with_state((session, policy)))
}

/// A real service takes the `customer` from a login, and not from the path.
async fn query(
    State((session, policy)): State<(Session, Policy)>,
    Path(customer): Path<i64>,
    sql: String,
) -> Result<Body, (StatusCode, String)> {
    let guest = session.restricted(policy.with_parameter("customer", customer));
    let rows = guest.stream_as(&sql, Format::Jsonl).await;
    rows.map(Body::from_stream).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
}
