"""One reader for each family of formats. Each gives the file's columns, and says how it read them."""
