"""Fill in a page's template. Whatever it is given is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_templates = Environment(
    loader=PackageLoader("avbio.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["count"] = "{:,}".format


def page(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)
