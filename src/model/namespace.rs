//! A namespace.

use super::ObjectMeta;
use super::kind::plain_objects;
use super::wire::wire;

wire! {
    pub struct Namespace {
        pub metadata: ObjectMeta = 1,
    }
}

plain_objects!(Namespace);
