//! The database. Queries share one queue, so saves land in order and a load sees those before it.

use std::collections::HashMap;
use std::time::Duration;

use archext::Language;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

pub(super) enum Query {
    LoadLanguage(String, oneshot::Sender<Option<Language>>),
    SaveLanguage(String, Language),
}

pub(super) async fn run(mut queries: mpsc::Receiver<Query>) {
    let mut accounts = HashMap::new();
    while let Some(query) = queries.recv().await {
        // A real database's round trip goes here.
        sleep(Duration::from_millis(5)).await;
        match query {
            Query::LoadLanguage(account, answer) => {
                _ = answer.send(accounts.get(&account).copied())
            }
            Query::SaveLanguage(account, language) => _ = accounts.insert(account, language),
        }
    }
}
