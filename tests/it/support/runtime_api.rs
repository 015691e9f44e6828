//! A strict stand-in for the Lambda Runtime API.
