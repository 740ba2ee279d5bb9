"""Growing a cell round each nucleus."""
