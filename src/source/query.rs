//! Which objects to read.

use std::collections::BTreeSet;

use crate::model::{Field, Kind, Object, ObjectKey};

#[derive(Clone, Debug, Default)]
pub struct Query {
    /// `None` is every namespace.
    pub namespace: Option<String>,
    tests: Vec<FieldTest>,
    /// A few known objects. The metrics API cannot select pods by node, so it is asked for each.
    pub only: Option<BTreeSet<ObjectKey>>,
    /// Usage for each container, which `kubectl top` gives only when asked.
    pub per_container: bool,
}

#[derive(Clone, Debug)]
struct FieldTest {
    field: Field,
    value: String,
    equal: bool,
}

impl Query {
    pub fn all() -> Self {
        Self::default()
    }

    pub fn named(name: &str) -> Self {
        Self::all().with(Field::Name, name)
    }

    /// Pods that still hold their requests.
    pub fn active_pods() -> Self {
        Self::all()
            .without(Field::Phase, "Succeeded")
            .without(Field::Phase, "Failed")
    }

    pub fn only(keys: impl IntoIterator<Item = ObjectKey>) -> Self {
        Self {
            only: Some(keys.into_iter().collect()),
            ..Self::all()
        }
    }

    pub fn in_namespace(self, namespace: Option<&str>) -> Self {
        Self {
            namespace: namespace.map(str::to_owned),
            ..self
        }
    }

    pub fn with(mut self, field: Field, value: &str) -> Self {
        self.tests.push(FieldTest {
            field,
            value: value.to_owned(),
            equal: true,
        });
        self
    }

    pub fn without(mut self, field: Field, value: &str) -> Self {
        self.tests.push(FieldTest {
            field,
            value: value.to_owned(),
            equal: false,
        });
        self
    }

    /// The namespace that limits a read of this kind, if any does.
    pub fn namespace_for(&self, kind: Kind) -> Option<&str> {
        self.namespace.as_deref().filter(|_| kind.is_namespaced())
    }

    /// The tests in the API's syntax, escaped so that a name cannot add a test of its own.
    pub fn field_selector(&self) -> Option<String> {
        let spell = |test: &FieldTest| {
            let value = test
                .value
                .replace('\\', r"\\")
                .replace(',', r"\,")
                .replace('=', r"\=");
            format!(
                "{}{}{value}",
                test.field.path(),
                if test.equal { "=" } else { "!=" }
            )
        };
        (!self.tests.is_empty()).then(|| self.tests.iter().map(spell).collect::<Vec<_>>().join(","))
    }

    /// Applied to whatever a source lists, so a source may deliver more than was asked.
    pub fn matches<T: Object>(&self, object: &T) -> bool {
        let meta = object.meta();
        let passes = |test: &FieldTest| {
            let actual = if test.field == Field::Name {
                &meta.name
            } else {
                object.field(test.field)
            };
            (actual == test.value) == test.equal
        };
        self.namespace_for(T::KIND)
            .is_none_or(|namespace| namespace == meta.namespace)
            && self.tests.iter().all(passes)
            && self
                .only
                .as_ref()
                .is_none_or(|keys| keys.contains(&meta.key()))
    }
}
