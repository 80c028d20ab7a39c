"""What GAT and DGI both stand on. An installed wheel holds this folder as `gat.utils`."""
