"""Ready-made models of any size. Each is in discrete time by default, so `learn` can use it as a simulator."""

from anchormdp.gallery.benchmarks import forest, grid, river_swim
from anchormdp.gallery.blood_bank import platelets
from anchormdp.gallery.inventory import lost_sales, perishable, perishable_simulator
from anchormdp.gallery.machines import maintenance
from anchormdp.gallery.published import ageing_stock, lead_time, two_perishables
from anchormdp.gallery.queues import admission, service_rate, tandem
from anchormdp.gallery.synthetic import garnet, random_tabular, span_family

__all__ = [
    "admission",
    "ageing_stock",
    "forest",
    "garnet",
    "grid",
    "lead_time",
    "lost_sales",
    "maintenance",
    "perishable",
    "perishable_simulator",
    "platelets",
    "random_tabular",
    "river_swim",
    "service_rate",
    "span_family",
    "tandem",
    "two_perishables",
]
