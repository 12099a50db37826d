"""The counting engine. docs/internals/ describes its methods and proves their error bounds."""
