"""The Opwright generator. Its public interface is the `opwright` command; the modules are private."""

__version__ = "0.1.0"
