//! The routes, what every request passes first, and the answers that are not rows.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use serde_json::{Value, json};
use sipql::Session;
use sipql::arrow::datatypes::FieldRef;
use sipql::text::type_name;

use super::json::json_response;
use super::query;
use super::request::Question;
use crate::server::guard::Caller;
use crate::server::log::OK;
use crate::server::problem::{Failed, Problem};
use crate::server::{Server, metrics, quoted_path};

const HEALTH: &str = "/healthz";
const OPENAPI: &str = include_str!("openapi.json");

const QUERY: &str = "/v1/query";

/// Any other path is the client's own text, which is kept out of the log.
const ROUTES: [&str; 6] = [QUERY, "/v1/plan", "/v1/tables", HEALTH, "/metrics", "/openapi.json"];

/// The parts of the name of each table and view.
const ALL_TABLES: &str = "
    SELECT CASE WHEN table_catalog NOT IN ('temp', current_database())
                    THEN [table_catalog, table_schema, table_name]
                WHEN table_schema = 'main' THEN [table_name]
                ELSE [table_schema, table_name] END
    FROM information_schema.tables";

pub(super) fn router(server: Arc<Server>) -> Router {
    let routes = Router::new()
        .route(QUERY, post(query::answer))
        .route("/v1/plan", post(plan))
        .route("/v1/tables", get(tables))
        .route(HEALTH, get(async || json_response(r#"{"status":"ok"}"#)))
        .route("/metrics", get(report_metrics))
        .route("/openapi.json", get(openapi))
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_route);
    routes.layer(from_fn_with_state(server.clone(), admit)).with_state(server)
}

async fn admit(
    State(server): State<Arc<Server>>,
    Extension(address): Extension<SocketAddr>,
    Extension(caller): Extension<Caller>,
    mut request: Request,
    next: Next,
) -> Response {
    let route = ROUTES.into_iter().find(|route| *route == request.uri().path()).unwrap_or("-");
    let entry = Arc::new(server.log.begin(address.ip(), "http", route));
    request.extensions_mut().insert(entry.clone());
    let response = match check(&server, &request, caller) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    entry.set_status(response.status().as_str());
    match response.extensions().get() {
        Some(&Failed(kind)) => entry.set_outcome(kind),
        // Its rows tell how it ends.
        None if route == QUERY => {}
        None => entry.set_outcome(OK),
    }
    // No cache keeps a result, and no browser takes one for a page or a script.
    ([(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")], response).into_response()
}

fn check(server: &Server, request: &Request, caller: Caller) -> Result<(), Problem> {
    server.guard.check_host(request)?;
    if request.uri().path() != HEALTH {
        server.guard.check_token(request)?;
        server.guard.check_user(caller)?;
    }
    if server.jobs.is_draining() { Err(Problem::stopping()) } else { Ok(()) }
}

async fn plan(State(server): State<Arc<Server>>, question: Question) -> Result<Response, Problem> {
    let starting = server.jobs.start(move |session, _| {
        let plan = question.bind(session)?.plan(&question.sql)?;
        Ok(plan.to_json())
    });
    let job = starting.await?;
    job.await.map(json_response)
}

async fn tables(State(server): State<Arc<Server>>) -> Result<Response, Problem> {
    let mut paths = Vec::from_iter(server.table_names.iter().map(|name| vec![name.clone()]));
    let starting = server.jobs.start(move |session, _| {
        let all = session.query::<Vec<String>>(ALL_TABLES).collect()?;
        let others = Vec::from_iter(all.into_iter().filter(|path| !paths.contains(path)));
        paths.extend(others);
        let describe = |path: &Vec<String>| match (path.join("."), columns(&session, path)) {
            (name, Ok(columns)) => Ok(json!({"name": name, "columns": columns})),
            // One broken file or view does not hide the other tables.
            (name, Err(problem)) if problem.is_about_a_table() => {
                Ok(json!({"name": name, "columns": [], "error": problem}))
            }
            (_, Err(problem)) => Err(problem),
        };
        let tables = paths.iter().map(describe).collect::<Result<Vec<_>, _>>()?;
        Ok(json!({"tables": tables}).to_string())
    });
    let job = starting.await?;
    job.await.map(json_response)
}

fn columns(session: &Session, path: &[String]) -> Result<Vec<Value>, Problem> {
    let schema = session.sql(&format!("FROM {}", quoted_path(path)))?.schema();
    let column = |field: &FieldRef| {
        let ty = type_name(field).unwrap_or_else(|_| field.data_type().to_string());
        json!({"name": field.name(), "type": ty})
    };
    Ok(schema.fields().iter().map(column).collect())
}

async fn report_metrics(State(server): State<Arc<Server>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::report(&server).to_string())
}

async fn openapi() -> Response {
    json_response(OPENAPI.replace("{version}", env!("CARGO_PKG_VERSION")))
}

async fn wrong_method(method: Method) -> Problem {
    Problem::request(StatusCode::METHOD_NOT_ALLOWED, format!("this route does not take {method}"))
}

async fn no_route() -> Problem {
    Problem::request(StatusCode::NOT_FOUND, "there is no such route")
        .with_hint(format!("the routes are {}", ROUTES.join(", ")))
}
