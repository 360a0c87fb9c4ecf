"""Filter a study's results, and watch its intervals and verdicts follow."""

from dataclasses import replace

import traitlets

from asrlab.studies import Results, read_results
from asrlab.views.study_scene import study_scene
from asrlab.views.widgets.base import View, menu, setting
from asrlab.views.widgets.scene import Control, Scene

_OWN = "its own baseline"
_UNITS = {"wer": "words", "cer": "characters", "mer": "mixed units"}


class StudyViewer(View):
    """Takes results, or what `read_results` takes. Several get a menu."""

    study = setting(traitlets.Unicode())
    names = setting(traitlets.Unicode())
    against = setting(traitlets.Unicode(_OWN))
    metric = setting(traitlets.Enum(list(_UNITS), "wer"))
    seeds = setting(traitlets.Int(1, min=1))

    def __init__(self, *studies: Results | str) -> None:
        opened = [
            read_results(one) if isinstance(one, str) else one for one in studies or ["conformer-parts"]
        ]
        self._studies = {one.name: one for one in opened}
        if len(self._studies) < len(opened):
            raise ValueError("two of these studies have the same name; give each a viewer of its own")
        self._most = max(1, *(one.table.seed.nunique() for one in opened))
        super().__init__(study=opened[0].name, metric=opened[0].metric, seeds=self._most)
        self.start()

    @property
    def results(self) -> Results:
        """What the controls leave."""
        if self.study not in self._studies:
            raise ValueError(f"the study is one of {', '.join(self._studies)}, not {self.study!r}")
        whole = self._studies[self.study]
        results = replace(whole, metric=self.metric if self.metric in _units(whole) else whole.metric)
        if self.against in results.variants:
            results = replace(results, table=results.table.assign(baseline=self.against))
        wanted = [part.strip().casefold() for part in self.names.split("|") if part.strip()] or [""]
        kept = [name for name in results.variants if any(part in name.casefold() for part in wanted)]
        if not kept:
            raise ValueError(f"no variant's name holds “{self.names}”")
        return results.only(kept, sorted(set(results.table.seed))[: self.seeds])

    def scene(self) -> Scene:
        results, whole = self.results, self._studies[self.study]
        if self.against not in (_OWN, *whole.variants):  # it belongs to the study shown before
            self.against = _OWN
        self.metric = results.metric
        return [
            *([menu("study", "Study", self._studies)] if len(self._studies) > 1 else []),
            menu("against", "Against", [_OWN, *whole.variants]),
            Control("menu", "metric", "Errors in", list(_units(whole).items())),
            self.slider("seeds", "Seeds", range(1, self._most + 1)),
            Control("text", "names", "Names with"),
            *study_scene(results),
        ]


def _units(results: Results) -> dict[str, str]:
    return {metric: unit for metric, unit in _UNITS.items() if results.table[metric].notna().any()}
