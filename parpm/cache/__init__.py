"""The content-addressed cache of whole results and single jobs."""
