"""The ministack that tests/support/suite has started."""

import os

import boto3


def variables():
    """What points a waypost at it."""
    return {
        "AWS_ENDPOINT_URL": os.environ["WAYPOST_TEST_DYNAMODB"],
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def client(service):
    given = variables()
    return boto3.client(
        service,
        region_name=given["AWS_REGION"],
        endpoint_url=given["AWS_ENDPOINT_URL"],
        aws_access_key_id=given["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=given["AWS_SECRET_ACCESS_KEY"],
    )
