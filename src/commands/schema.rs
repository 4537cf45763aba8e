//! Keeps the published JSON Schemas equal to the report types.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::analysis::note::Note;
use crate::analysis::report::{Dated, Report};
use crate::analysis::{
    fit, history, holders, node_health, nodes, oom, pods, processes, quota, saved, which, why,
};
use crate::model::sampled::Peak;
use crate::model::{Action, Message};
use crate::model::{Amount, ResourceName, Resources, Version};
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

fn publish<Body: JsonSchema>(name: &str) {
    publish_whole::<Report<Body>>(name);
}

fn publish_whole<Whole: JsonSchema>(name: &str) {
    let generator = SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator();
    let mut schema = generator.into_root_schema_for::<Whole>();
    schema.insert("title".into(), format!("kres {name} report").into());
    assert_current(
        format!("docs/schema/{name}.json"),
        &format!("{:#}\n", schema.to_value()),
    );
}

#[test]
fn the_published_schemas_are_current() {
    publish::<nodes::Nodes>("nodes");
    publish::<nodes::groups::NodeGroups>("node-groups");
    publish::<pods::Pods>("pods");
    publish::<holders::Holders>("holders");
    publish::<fit::Fit>("fit");
    publish::<why::Why>("why");
    publish::<why::moved::Moved>("why-moved");
    publish::<node_health::NodeHealth>("why-node");
    publish::<quota::Quotas>("quota");
    publish::<oom::Kills>("oom");
    publish::<which::Matches>("which");
    publish::<processes::Processes>("ps");
    publish::<history::Timeline>("history");
    publish::<saved::Saved>("snapshot");
    publish_whole::<Dated<nodes::Nodes>>("watch-nodes");
    publish_whole::<Dated<nodes::groups::NodeGroups>>("watch-node-groups");
    publish_whole::<Dated<pods::Pods>>("watch-pods");
}
