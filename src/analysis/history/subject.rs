//! Moved to the model, as methods of [`PastSubject`].

use crate::model::{PastSubject, Pod, Target};

pub fn of_target(target: &Target) -> PastSubject {
    PastSubject::of_target(target)
}

pub fn family_of(pod: &Pod) -> PastSubject {
    PastSubject::siblings_of(pod)
}

pub fn namespace_of(subject: &PastSubject) -> Option<&str> {
    subject.namespace()
}

pub fn includes(subject: &PastSubject, pod: &Pod) -> bool {
    subject.includes(pod)
}
