//! The table's schema, for a local DynamoDB. A test keeps `template.yaml` equal to it.

use std::time::Duration;

use aws_sdk_dynamodb::client::Waiters;
use aws_sdk_dynamodb::error::BuildError;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType, Projection, ProjectionType,
    ScalarAttributeType, TimeToLiveSpecification,
};

use super::{Dynamo, LIST_INDEX, PARTITION, SORT, unreachable};
use crate::store::StoreError;
use crate::store::item::{LIST_INFO, LIST_PARTITION, LIST_SORT, TTL};

const CREATION_LIMIT: Duration = Duration::from_secs(120);

impl Dynamo {
    /// Returns whether the table was missing.
    pub(crate) async fn create_table(&self) -> Result<bool, StoreError> {
        let attrs = [PARTITION, SORT, LIST_PARTITION, LIST_SORT].into_iter().map(|name| {
            AttributeDefinition::builder()
                .attribute_name(name)
                .attribute_type(ScalarAttributeType::S)
                .build()
        });
        let request = self
            .client
            .create_table()
            .table_name(&self.table)
            .billing_mode(BillingMode::PayPerRequest)
            .set_attribute_definitions(Some(attrs.collect::<Result<_, _>>().map_err(unreachable)?))
            .set_key_schema(Some(key_schema(PARTITION, SORT).map_err(unreachable)?))
            .global_secondary_indexes(list_index().map_err(unreachable)?);
        match request.send().await.map_err(|error| error.into_service_error()) {
            Ok(_) => {}
            Err(error) if error.is_resource_in_use_exception() => return Ok(false),
            Err(error) => return Err(unreachable(error)),
        }
        let created = self.client.wait_until_table_exists().table_name(&self.table);
        created.wait(CREATION_LIMIT).await.map_err(unreachable)?;
        let ttl = TimeToLiveSpecification::builder()
            .attribute_name(TTL)
            .enabled(true)
            .build();
        let request = self.client.update_time_to_live().table_name(&self.table);
        request
            .time_to_live_specification(ttl.map_err(unreachable)?)
            .send()
            .await
            .map_err(unreachable)?;
        Ok(true)
    }
}

fn key_schema(partition: &str, sort: &str) -> Result<Vec<KeySchemaElement>, BuildError> {
    let keys = [(partition, KeyType::Hash), (sort, KeyType::Range)].into_iter();
    keys.map(|(name, kind)| KeySchemaElement::builder().attribute_name(name).key_type(kind).build())
        .collect()
}

fn list_index() -> Result<GlobalSecondaryIndex, BuildError> {
    let projection = Projection::builder()
        .projection_type(ProjectionType::Include)
        .non_key_attributes(LIST_INFO);
    GlobalSecondaryIndex::builder()
        .index_name(LIST_INDEX)
        .set_key_schema(Some(key_schema(LIST_PARTITION, LIST_SORT)?))
        .projection(projection.build())
        .build()
}
