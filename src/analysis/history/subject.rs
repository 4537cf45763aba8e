//! Moved to the model, as methods of [`Subject`].

use crate::model::{Pod, Subject, Target};

pub fn of_target(target: &Target) -> Subject {
    Subject::of_target(target)
}

pub fn family_of(pod: &Pod) -> Subject {
    Subject::siblings_of(pod)
}

pub fn namespace_of(subject: &Subject) -> Option<&str> {
    subject.namespace()
}

pub fn includes(subject: &Subject, pod: &Pod) -> bool {
    subject.includes(pod)
}
