//! The planner inside a service's own handler: it checks a customer's SQL against the schema that the
//! service publishes, and refuses a query that reads a private column. It has no data and opens no file.
//!
//! ```sh
//! cargo run --example axum_handler
//! curl 127.0.0.1:3000/check --data 'SELECT country, count(*) FROM customers GROUP BY ALL'
//! ```

use std::error::Error;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use sipql::{Policy, Session};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    Ok(axum::serve(listener, service()?).await?)
}

pub fn service() -> sipql::Result<Router> {
    let session = Session::new();
    session.execute("CREATE TABLE customers (id BIGINT, country VARCHAR, email VARCHAR)")?;
    let guest = session.restricted(Policy::no_files()).with_timeout(Duration::from_secs(1));
    Ok(Router::new().route("/check", post(check)).with_state(guest))
}

async fn check(State(guest): State<Session>, sql: String) -> Result<String, (StatusCode, String)> {
    // Planning is work for a processor, so it is kept off the threads of the runtime.
    let plan = tokio::task::spawn_blocking(move || guest.plan(&sql))
        .await
        .map_err(|lost| (StatusCode::INTERNAL_SERVER_ERROR, lost.to_string()))?
        .map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    match plan.tables().iter().flat_map(|table| table.columns()).any(|column| column == "email") {
        true => Err((StatusCode::FORBIDDEN, "the column email is private".to_owned())),
        false => Ok(plan.to_json()),
    }
}
