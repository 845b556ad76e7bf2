"""The data types that every layer passes around. They read no file and run no network."""
