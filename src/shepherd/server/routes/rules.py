"""Routes for permission rules."""

from shepherd.domain.rule_responses import AddedRule, Rule, RuleSuggestion
from shepherd.rules.schemas import NewRule
from shepherd.server.context import OK, Ok, TheServices, new_router

router = new_router("/api")


@router.get("/rules")
async def list_rules(services: TheServices) -> list[Rule]:
    return services.rules.listed()


@router.post("/rules", status_code=201)
async def add_rule(services: TheServices, body: NewRule) -> AddedRule:
    """It also answers the open requests that it fits. Adding the same rule again adds nothing."""
    return await services.rules.add(body)


@router.get("/rules/suggestions")
async def suggest_rules(services: TheServices) -> list[RuleSuggestion]:
    return services.rules.suggestions()


@router.delete("/rules/{id}")
async def remove_rule(services: TheServices, id: str) -> Ok:
    await services.rules.remove(id)
    return OK
