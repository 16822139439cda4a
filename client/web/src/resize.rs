//! Giving a session its size back when the last page that resized it has gone, however it went.

use std::collections::BTreeMap;
use std::sync::Arc;

use persist_model::{Record, Result, SessionId, Size};
use tokio::sync::Mutex;

use crate::site::Site;

#[derive(Default)]
pub struct Resized(Mutex<BTreeMap<SessionId, Loan>>);

struct Loan {
    before: Size,
    /// The sizes that pages have asked for. Any other is somebody else's choice, and stands.
    asked: Vec<Size>,
    /// A page that has reconnected counts twice, until its old connection times out.
    pages: usize,
}

/// One page's part in a session's being resized.
pub struct Lease {
    site: Arc<Site>,
    record: Record,
}

impl Lease {
    pub async fn take(site: &Arc<Site>, record: &Record, size: Size) -> Result<Self> {
        let mut loans = site.resized.0.lock().await;
        let now = site.client.describe(record).await?.record.status.size;
        let loan = loans.entry(record.id).or_insert(Loan { before: now, asked: Vec::new(), pages: 0 });
        if !loan.asked.contains(&now) {
            loan.before = now;
        }
        loan.asked.retain(|asked| *asked == now);
        loan.asked.push(size.clamped());
        loan.pages += 1;
        Ok(Self { site: site.clone(), record: record.clone() })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        tokio::spawn(give_back(self.site.clone(), self.record.clone()));
    }
}

/// It fails if the session has ended, and then there is nothing to resize.
async fn give_back(site: Arc<Site>, record: Record) -> Result<()> {
    let mut loans = site.resized.0.lock().await;
    let Some(mut loan) = loans.remove(&record.id) else { return Ok(()) };
    loan.pages -= 1;
    if loan.pages > 0 {
        loans.insert(record.id, loan);
        return Ok(());
    }
    let record = site.client.describe(&record).await?.record;
    if loan.asked.contains(&record.status.size) {
        site.client.resize(&record, loan.before).await?;
    }
    Ok(())
}
