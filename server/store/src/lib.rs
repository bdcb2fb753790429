//! Durable ordered storage on RocksDB.
