"""Search on Milvus, which holds a copy of each collection. The database says what is true."""
