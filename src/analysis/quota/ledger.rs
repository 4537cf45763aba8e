//! Sums pods against quotas as they arrive. It keeps only the pods that are being deleted.

use std::collections::HashMap;

use super::rules::{self, Charge, Hold, QuotaClock};
use crate::model::owners::PodOwner;
use crate::model::{Pod, ResourceList, ResourceQuota};

#[derive(Clone, Default)]
pub struct Ledger {
    by_namespace: HashMap<String, Book>,
    /// What these cost depends on the server's version, which is read only if there are any.
    pub leaving: Vec<Pod>,
}

#[derive(Clone, Default)]
struct Book {
    accounts: Vec<QuotaAccount>,
    has_pods: bool,
}

#[derive(Clone)]
pub(super) struct QuotaAccount {
    pub quota: ResourceQuota,
    pub held: HashMap<PodOwner, ResourceList>,
}

impl Ledger {
    pub fn new(quotas: Vec<ResourceQuota>) -> Self {
        let mut ledger = Self::default();
        for quota in quotas {
            let book = ledger.by_namespace.entry(quota.metadata.namespace.clone());
            let held = HashMap::new();
            book.or_default()
                .accounts
                .push(QuotaAccount { quota, held });
        }
        ledger
    }

    pub fn add(&mut self, pod: Pod) {
        let is_leaving = pod.metadata.is_deleting();
        if let Some(book) = self.by_namespace.get_mut(&pod.metadata.namespace) {
            book.has_pods = true;
            if !is_leaving {
                book.charge(&pod, Hold::of(&pod));
            }
        }
        if is_leaving {
            self.leaving.push(pod);
        }
    }

    /// The namespaces that have a quota, and in which no pod was seen.
    pub fn empty_namespaces(&self) -> impl Iterator<Item = &str> {
        let books = self.by_namespace.iter();
        books.filter_map(|(namespace, book)| (!book.has_pods).then_some(namespace.as_str()))
    }

    /// Every account in the order of the quotas' names, and the pods that are being deleted.
    pub(super) fn close(mut self, clock: &QuotaClock) -> (Vec<QuotaAccount>, Vec<Pod>) {
        for pod in &self.leaving {
            if let Some(book) = self.by_namespace.get_mut(&pod.metadata.namespace) {
                book.charge(pod, clock.hold(pod));
            }
        }
        let books = self.by_namespace.into_values();
        let mut accounts: Vec<QuotaAccount> = books.flat_map(|book| book.accounts).collect();
        accounts.sort_by_cached_key(|account| account.quota.metadata.key());
        (accounts, self.leaving)
    }
}

impl Book {
    fn charge(&mut self, pod: &Pod, hold: Hold) {
        let charge = Charge::of(pod);
        for QuotaAccount { quota, held } in &mut self.accounts {
            if rules::covers(quota, pod) {
                let sum = held.entry(PodOwner::of(pod)).or_default();
                sum.add_all(&charge.against(quota, hold));
            }
        }
    }
}
