//! The routes, what every request passes first, and the answers that are not rows.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::{Value, json};
use sipql::Session;
use sipql::arrow::datatypes::FieldRef;
use sipql::text::type_name;

use super::json::json_response;
use super::problem::Problem;
use super::request::Question;
use super::{Server, query};

const HEALTH: &str = "/healthz";
const OPENAPI: &str = include_str!("openapi.json");

/// The parts of the name of each table and view of the database.
const STORED_TABLES: &str = "
    SELECT CASE table_schema WHEN 'main' THEN [table_name] ELSE [table_schema, table_name] END
    FROM information_schema.tables WHERE table_catalog <> 'temp'";

pub fn router(server: Arc<Server>) -> Router {
    let routes = Router::new()
        .route("/v1/query", post(query::answer))
        .route("/v1/plan", post(plan))
        .route("/v1/tables", get(tables))
        .route(HEALTH, get(async || json_response(r#"{"status":"ok"}"#)))
        .route("/openapi.json", get(openapi))
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_route);
    routes.layer(from_fn_with_state(server.clone(), admit)).with_state(server)
}

async fn admit(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let response = match check(&server, &request) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    // No cache keeps a result, and no browser takes one for a page or a script.
    ([(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")], response).into_response()
}

fn check(server: &Server, request: &Request) -> Result<(), Problem> {
    server.guard.check_host(request)?;
    if request.uri().path() != HEALTH {
        server.guard.check_token(request)?;
        server.guard.check_user(request)?;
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
    let has_database = server.has_database;
    let starting = server.jobs.start(move |session, _| {
        if has_database {
            paths.extend(session.query::<Vec<String>>(STORED_TABLES).collect()?);
        }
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
    let quoted =
        Vec::from_iter(path.iter().map(|part| format!("\"{}\"", part.replace('"', "\"\""))));
    let schema = session.sql(&format!("FROM {}", quoted.join(".")))?.schema();
    let column = |field: &FieldRef| {
        let ty = type_name(field).unwrap_or_else(|_| field.data_type().to_string());
        json!({"name": field.name(), "type": ty})
    };
    Ok(schema.fields().iter().map(column).collect())
}

async fn openapi() -> Response {
    json_response(OPENAPI.replace("{version}", env!("CARGO_PKG_VERSION")))
}

async fn wrong_method(method: Method) -> Problem {
    Problem::request(StatusCode::METHOD_NOT_ALLOWED, format!("this route does not take {method}"))
}

async fn no_route() -> Problem {
    Problem::request(StatusCode::NOT_FOUND, "there is no such route")
        .with_hint("the routes are /v1/query, /v1/plan, /v1/tables, /healthz and /openapi.json")
}
