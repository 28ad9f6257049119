"""The queries that join the layers below, and the workspace that feeds them text."""
