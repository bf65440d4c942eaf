# The gallery's models. Type checkers and editors read this file, and so does __init__.py.
from .benchmarks import forest as forest
from .benchmarks import grid as grid
from .benchmarks import river_swim as river_swim
from .blood_bank import platelets as platelets
from .inventory import lost_sales as lost_sales
from .inventory import perishable as perishable
from .inventory import perishable_simulator as perishable_simulator
from .machines import maintenance as maintenance
from .published import ageing_stock as ageing_stock
from .published import lead_time as lead_time
from .published import two_perishables as two_perishables
from .queues import admission as admission
from .queues import service_rate as service_rate
from .queues import tandem as tandem
from .synthetic import garnet as garnet
from .synthetic import random_tabular as random_tabular
from .synthetic import span_family as span_family
