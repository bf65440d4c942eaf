"""What a manager reads: units, measures, limits, a simple rule, and maps that can be read."""

import re

import numpy as np
import pytest

import anchormdp as am
from anchormdp.reports.view import View


@pytest.fixture
def page(tmp_path):
    def write(solution, **options):
        am.report(solution, tmp_path / "page.html", **options)
        return (tmp_path / "page.html").read_text("utf-8")

    return write


def words(text):
    return re.sub(r"<[^>]*>", "", text)


def shop():
    return am.MDP.from_pairs([0, 0], [[1], [1]], cost={"waste": [1, 5], "<short>": [2, 0]}, action=["few", "many"])


def test_figures_come_in_the_users_units(page):
    best = am.solve(shop(), objective={"waste": 1, "<short>": 3})
    text = words(page(best, model=shop(), baseline=[0], units={"objective": "€", "waste": "<kg>"}, period="day"))
    for figure in ("Cost5.000 € a day", "Waste5.000 &lt;kg&gt; a day", "&lt;short&gt;0 a day", "least 1.999 € a day"):
        assert figure in text
    assert "5.000 t per shift" in words(page(am.evaluate(shop(), [1], objective="waste"), units="t", period="shift"))
    with pytest.raises(am.ModelError, match="Did you mean 'waste'"):
        page(best, units={"wastes": "kg"})


def test_measures_are_those_of_the_model_that_is_given(page):
    other = shop().replace(cost={"<short>": 7})
    assert "&lt;short&gt;7.000" in words(page(am.solve(shop(), objective="waste"), model=other))


def test_limits_lead_with_their_prices_and_the_lots_to_draw(page):
    best = am.solve(shop(), objective="waste", at_most={"<short>": 1})
    text = words(page(best, model=shop(), baseline=[0], units={"waste": "kg", "<short>": "t"}, period="day"))
    assert "with &lt;short&gt; at most 1 t a day" in text and "Waste3.000 kg a day" in text and "limit kept" in text
    assert "Allowing 0.1 t a day more &lt;short&gt; would lower the waste by up to about 0.2 kg a day" in text
    assert "Chosen at random" in text and "is not shown to keep &lt;short&gt;" in text and "another model" not in text


def test_a_rule_is_shown_with_what_it_loses(page):
    mdp = shop().with_objective("waste")
    rule = am.tune(mdp, lambda state, size: size, size=["many"])
    text = words(page(am.solve(mdp), rule=rule, units="kg", period="hour"))
    assert rule.text.replace("'", "&#x27;") in text and re.search(r"loses at most 4(\.1)? kg an hour", text)
    for wrong in (am.tune(mdp, lambda state, size: size, size=["many"], discount=0.5), lambda state: "few"):
        with pytest.raises(am.ModelError, match="rule"):
            page(am.solve(mdp), rule=wrong)


def test_each_weekday_has_a_map_with_the_actions_in_its_cells(page):
    bank = am.gallery.platelets(9)
    best = am.solve(bank)
    view = View.of(best, shares := am.occupancy(bank, best)).cropped(shares)
    assert min(view.shape) < 10 and np.nansum(view.total(shares)) >= 0.99
    panels = re.findall(r"<figcaption>weekday (\d)</figcaption>(.*?)</figure>", page(best, model=bank), re.DOTALL)
    assert [int(day) for day, _ in panels] == list(range(7))
    for day, drawing in panels:
        cells = [(int(day), two, one) for two in view.grid.axes["life_2"] for one in view.grid.axes["life_1"]]
        assert re.findall(r"font-size: 8px[^>]*>(\d+)<", drawing) == [str(best.action(cell)) for cell in cells]


def test_chart_text_can_be_read_on_a_phone(page):
    queues = am.gallery.tandem(30)
    for width, drawing in re.findall(
        r'<svg[^>]* width="([\d.]+)pt"(.*?)</svg>', page(am.solve(queues), model=queues), re.DOTALL
    ):
        assert min(map(float, re.findall(r"font-size: ([\d.]+)px", drawing))) * 350 / float(width) >= 10.5


def test_a_report_goes_without_an_occupancy_that_does_not_settle(tmp_path, monkeypatch):
    def unsettled(*_, **__):
        raise am.ModelError("did not settle")

    monkeypatch.setattr("anchormdp.reports.findings.occupancy", unsettled)
    best = am.solve(queue := am.gallery.service_rate(20))
    am.report(best, tmp_path / "page.html", model=queue)
    assert "<svg" in (tmp_path / "page.html").read_text()
    with pytest.raises(am.ModelError, match="call occupancy"):
        am.plot(best, "occupancy", model=queue)
