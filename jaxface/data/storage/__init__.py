"""Files on disk: folders and archives, downloads, the cache, and limits on their size."""
