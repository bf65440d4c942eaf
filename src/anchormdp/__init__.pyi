# The public names. Type checkers and editors read this file, and so does __init__.py.
from . import gallery as gallery
from . import methods as methods
from .analysis.actions import action_losses as action_losses
from .analysis.actions import optimal_actions as optimal_actions
from .analysis.inspection import inspect as inspect
from .analysis.occupancy import occupancy as occupancy
from .analysis.rules.result import SimpleRule as SimpleRule
from .analysis.rules.simplify import simplify as simplify
from .analysis.rules.tune import tune as tune
from .analysis.trajectories import simulate as simulate
from .analysis.verification import verify as verify
from .api.evaluation import compare as compare
from .api.evaluation import evaluate as evaluate
from .api.learning import learn as learn
from .api.log import Log as Log
from .api.solving import solve as solve
from .api.tradeoffs import Tradeoff as Tradeoff
from .api.tradeoffs import tradeoff as tradeoff
from .core.errors import ModelError as ModelError
from .core.policies import Policy as Policy
from .core.solution import NotConverged as NotConverged
from .core.solution import Solution as Solution
from .formats import load as load
from .formats import load_solution as load_solution
from .formats import save as save
from .learning.sources.environment.environment import Environment as Environment
from .learning.sources.simulator import Simulator as Simulator
from .model.mdp import MDP as MDP
from .model.system.stages import Stages as Stages
from .model.system.system import System as System
from .reports.figure import plot as plot
from .reports.page import report as report

__version__: str
