//! A proxy in front of DynamoDB.
