"""Which of a document's pages a run reads, and how they join those that are stored."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ocr_worker.batch.recipes import Recipe, output_options
from ocr_worker.dispatch.splitting import page_rank
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import Ranges, choose_pages, format_ranges, parse_ranges
from ocr_worker.options import OUTPUT_ONLY
from ocr_worker.output.schema import PageInfo, present
from ocr_worker.output.stored import PageOptions, Provenance, StoredResult
from ocr_worker.wire import Json


@dataclass(frozen=True)
class PageRecipe:
    recipe: Recipe
    # It was read again by its number, so only another such run replaces it.
    is_correction: bool = False


class Plan:
    def __init__(self, wanted: Recipe, stored: StoredResult | None, *, is_named: bool, again: bool) -> None:
        """`stored` is the result for the same content. `is_named`: the command names this file, and not its folder."""
        self.stored, self._again, self._asked_extras = stored, again, wanted.kept_extras()
        self._corrects_pages = bool(stored) and "pages" in wanted.options
        provenance, infos = (stored.provenance, stored.result.page_info) if stored else (Provenance(), [])
        base, self._statuses = (
            Recipe(provenance.options, provenance.settings),
            {each.page: each.status for each in infos},
        )
        self._wanted = wanted = wanted.with_checks_of(base)
        self._recipes = {each.page: PageRecipe(_as_it_was_read(base, [each], wanted)) for each in infos}
        base = _as_it_was_read(base, infos if not provenance.page_options else (), wanted)
        for entry in provenance.page_options:
            recipe = PageRecipe(Recipe(entry.options, entry.settings), entry.correction)
            self._recipes |= dict.fromkeys(choose_pages(parse_ranges(entry.pages), 1, 10**8)[0], recipe)

        has_same_schema = base.options.get("schema") == wanted.options.get("schema")
        was_corrected = provenance.corrected and has_same_schema
        # A run over a folder leaves alone a document that was read again by its name.
        self.keeps_document = was_corrected and not (is_named or again or self._corrects_pages)
        self.is_reusable = bool(stored) and not again and (self.keeps_document or base.can_be_reused_for(wanted))
        self._is_corrected = self.keeps_document or (
            is_named and bool(stored) and (was_corrected or not base.can_be_reused_for(wanted))
        )
        # For the pages that are read now, and for the result as a whole.
        self.recipe = self._base = wanted
        if self._corrects_pages:
            # A correction keeps the stored outputs, but for those that it names itself.
            outputs = {name: value for name, value in wanted.options.items() if name in OUTPUT_ONLY}
            self._base = Recipe(base.options | outputs, base.settings)
            self._is_corrected = was_corrected
        elif self.keeps_document:
            self.recipe = wanted.with_reading_of(base).with_options(self._asked_extras)
            self._base = Recipe(self.recipe.options, base.settings)
        elif self.is_reusable:
            self.recipe = self._base = Recipe(wanted.options | base.kept_extras(), wanted.settings or base.settings)

    @property
    def options(self) -> Json:
        """Those of the result as a whole, which choose its outputs."""
        return self._base.options

    @property
    def wanted_options(self) -> Json:
        """The run's, with the checks of the stored result."""
        return self._wanted.options

    @property
    def has_same_outputs(self) -> bool:
        return self.stored is not None and output_options(self.stored.provenance.options) == output_options(
            self.options
        )

    @property
    def keeps_corrections(self) -> bool:
        has_any = any(each.is_correction for each in self._recipes.values())
        return self.keeps_document or (has_any and not self._again and not self._corrects_pages)

    def pages_to_read(self, ranges: Ranges, total: int, damaged: Collection[int] = ()) -> list[int]:
        """`damaged` are stored pages that have lost a file."""

        def is_stored(page: int) -> bool:
            if self._again or page not in self._recipes:
                return False
            own = self._recipes[page].recipe
            has_the_extras = all(map(own.has_extra, self.recipe_of(page).kept_extras()))
            if self._keeps_its_recipe(page):
                return has_the_extras
            is_same = has_the_extras if self.keeps_document else own.can_be_reused_for(self.recipe_of(page))
            return is_same and self._statuses.get(page) in ("ok", "blank") and page not in damaged

        return [page for page in choose_pages(ranges, 1, total)[0] if not is_stored(page)]

    def recipe_of(self, page: int) -> Recipe:
        """How the page is to be read. It is checked as it was before, and as this run asks."""
        if not (own := self._recipes.get(page)):
            return self.recipe
        if self._keeps_its_recipe(page):
            kept = self.recipe.with_reading_of(own.recipe)
            return kept.with_checks_of(self._base).with_options(self._asked_extras)
        return self.recipe.with_checks_of(own.recipe)

    def _keeps_its_recipe(self, page: int) -> bool:
        return self._recipes[page].is_correction and not self._corrects_pages and not self._again

    def join(self, stored: Sequence[Page], read: Sequence[Page]) -> tuple[list[Page], list[Page]]:
        """The result's pages; and those of `read` that came out worse than the stored ones, and are left out."""
        pages, worse = {page.number: page for page in stored}, []
        for page in read:
            if (held := pages.get(page.number)) and not page.fully_read and page_rank(held) > page_rank(page):
                worse += [page] if held.fully_read else []
                continue
            pages[page.number] = page
            recipe = self.recipe_of(page.number)
            is_own = self._corrects_pages or (page.number in self._recipes and self._keeps_its_recipe(page.number))
            is_plain = recipe.can_be_reused_for(self._base) and self._base.can_be_reused_for(recipe)
            self._recipes[page.number] = PageRecipe(recipe, is_own and not is_plain)
        return [pages[number] for number in sorted(pages)], worse

    def for_whole_result(self) -> "Plan":
        """For a result that replaces the stored one, and takes none of its pages."""
        plan = Plan(self._wanted, None, is_named=False, again=False)
        plan._is_corrected = self._is_corrected and not self.keeps_document
        return plan

    def provenance(self) -> Provenance:
        """What the result file says of how it was read."""
        options = {name: value for name, value in self.options.items() if name != "password"}
        if self._corrects_pages and "pages" in options:
            options["pages"] = format_ranges(sorted(self._recipes))
        entries: list[tuple[PageRecipe, list[int]]] = []
        for page, own in sorted(self._recipes.items()):
            has_more = not all(map(self._base.has_extra, own.recipe.kept_extras()))
            if own.is_correction or has_more or not own.recipe.can_be_reused_for(self._base):
                if not entries or entries[-1][0] != own:
                    entries.append((own, []))
                entries[-1][1].append(page)
        page_options = [
            PageOptions(
                pages=format_ranges(pages),
                options=own.recipe.reading_options(),
                settings=own.recipe.settings,
                correction=own.is_correction,
            )
            for own, pages in entries
        ]
        extras = present(
            settings=self._base.settings, page_options=page_options or None, corrected=self._is_corrected or None
        )
        return Provenance(options=options, **extras)


def _as_it_was_read(recipe: Recipe, pages: Sequence[PageInfo], wanted: Recipe) -> Recipe:
    """With what the defaults did to these pages, as far as the run names it. So it pays for nothing twice."""
    done: Json = {}
    if "rotate" in wanted.options and any(each.rotation for each in pages):
        done["rotate"] = "auto"
    were_checked = (each.coverage and each.coverage.words_confirmed and each.verdict != "unchecked" for each in pages)
    if wanted.options.get("check_numbers") and pages and all(were_checked):
        done["check_numbers"] = True
    return Recipe(done | recipe.options, recipe.settings)
