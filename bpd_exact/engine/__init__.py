"""The counting engine. docs/engine.md describes its methods and proves its error bound."""
