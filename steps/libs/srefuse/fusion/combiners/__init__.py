"""One combiner a module. The module's name is the method's."""
