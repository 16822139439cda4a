//! One request and its response. A response that is a fault becomes an error.

use persist_model::{Result, holder, supervisor};

use crate::Connection;

pub async fn call_holder(connection: &mut Connection, request: &holder::Request) -> Result<holder::Response> {
    connection.send(request).await?;
    match connection.receive().await? {
        holder::Response::Fault { fault } => Err(fault),
        response => Ok(response),
    }
}

pub async fn call_supervisor(
    connection: &mut Connection,
    request: &supervisor::Request,
) -> Result<supervisor::Response> {
    connection.send(request).await?;
    match connection.receive().await? {
        supervisor::Response::Fault { fault } => Err(fault),
        response => Ok(response),
    }
}
