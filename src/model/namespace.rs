//! A namespace.

use super::ObjectMeta;
use super::kind::plain_objects;
use super::wire::wire;

wire! {
    pub struct Namespace {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
    }
}

plain_objects!(Namespace);
