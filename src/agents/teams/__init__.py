"""Teams of agents as data: YAML, JSON or dicts. Unless `imports=False`, a team can run any code."""

from agents.teams.loading import Team, load_team, parse_team
from agents.teams.problems import Problem, TeamError
from agents.teams.registry import factory
from agents.teams.team_spec import team_schema

__all__ = ["Problem", "Team", "TeamError", "factory", "load_team", "parse_team", "team_schema"]
