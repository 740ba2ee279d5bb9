"""What the docks' buttons do. A tool's checks raise an error that says why it cannot act."""
