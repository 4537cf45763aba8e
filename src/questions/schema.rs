//! Keeps the published JSON Schemas equal to the report types.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::analysis::note::Note;
use crate::analysis::report::Report;
use crate::model::sampled::Peak;
use crate::model::{Action, Amount, Message, ResourceName, Resources, Version};
use crate::render::Next;
use crate::testing::assert_current;

/// For the types that write themselves by hand.
macro_rules! written_as {
    ($($type:ty => $form:ty),*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                <$form>::json_schema(generator)
            }
        }
    )*};
}

written_as!(Message => String, Note => String, Action => Option<Next>, ResourceName => String, Peak => Option<Amount>, Version => String, Resources => BTreeMap<String, Amount>);

/// `commands` print the report from the incident sample. The tests of every report run them.
pub fn publish<Body: JsonSchema>(name: &str, commands: &[&str]) {
    publish_whole::<Report<Body>>(name, commands);
}

pub fn publish_whole<Whole: JsonSchema>(name: &str, commands: &[&str]) {
    let generator = SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator();
    let mut schema = generator.into_root_schema_for::<Whole>();
    schema.insert("title".into(), format!("kres {name} report").into());
    schema.insert("x-commands".into(), commands.into());
    assert_current(
        format!("docs/schema/{name}.json"),
        &format!("{:#}\n", schema.to_value()).replace("`None`", "Null"),
    );
}
