"""A folder whose fixtures have the scope `package` needs this file, or they last the whole session."""
