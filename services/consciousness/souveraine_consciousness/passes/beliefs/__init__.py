"""The belief engine. The tool, the pass and ingesting all learn through `weighing.Scales.weigh`."""
