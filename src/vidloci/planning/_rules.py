"""From a question's words to its plan. The other modules here each read one part of the sentence."""

import re
from dataclasses import dataclass, replace

from vidloci.core import DETERMINER, Grounding, Query, Track, content_words
from vidloci.planning._answer_types import (
    answer_type_of,
    compared,
    counts_all_recordings,
    scenes_in,
    steps_in,
    thing_in_final_state,
)
from vidloci.planning._graph_rules import (
    compares_things,
    graph_query_of,
    needs_graph,
    place_comparison_of,
    thing_shown,
    time_comparison_of,
)
from vidloci.planning._languages import in_english
from vidloci.planning._phrases import AUXILIARY, as_event, described, is_verb, query_for, things_in
from vidloci.planning._plan import AnswerType, Plan
from vidloci.planning._timing import take_anchor, take_ordinal, take_window
from vidloci.planning._wording import is_question, plain, with_names

_LONGEST = 1500  # characters. Of a longer question, the rules read the end
_MOST_THINGS = 3
_ABOUT_ALL = (AnswerType.SUMMARY, AnswerType.TOPIC)
_NAMES_A_TRACK: dict[Track, re.Pattern[str]] = {
    "speech": re.compile(
        r"\b(?:(?<!sign )(?<!label )(?<!slide )(?<!screen )(?<!text )(?<!message )(?<!that )(?:says?|said)"
        r"|tells?|told|(?:talk|speak|spoke|ask)\w* about|mention\w*|explain\w*|explanation|discuss\w*"
        r'|recommend\w*|suggest\w*|advi[cs]e\w*|according to|speaker|narrator|spoken|heard?|subtitles?)\b|"',
        re.I,
    ),
    "text": re.compile(
        r"(?i:\b(?:written|text|slides?|signs?|labels?|captions?|titles?|headings?|on(?: the |[ -])screen"
        r"|menu|whiteboard|tooltip|error|message|code|url|(?:number|licen[cs]e) plate"
        r'|(?:that|screen) (?:says?|reads?))\b)|"'
        r"|\b[a-z]{2,}[A-Z]|[a-z]_[a-z]|[a-z]{2}\.[a-z]{2}|\w\("  # names from a program
    ),
}
_ABOUT_LOOKS = re.compile(
    r"\b(?:(?:what|which) (?:colou?r|animal|room)|wear\w*|holding|looks? like|where (?:is|are) my"
    r"|where did I (?:last )?(?:leave|put|see))\b|^an? ",
    re.I,
)
_ABOUT_TALK = re.compile(
    r"\b(?:i|we|he|she|they|anyone|someone) (?:say|said|mention|explain|discuss|talk\w* about)", re.I
)
_OF_THE_WHOLE = re.compile(
    r"\b(?:main|overall|primary) (?:topic|theme|activity|goal|purpose|objective)", re.I
)
_TIED_TO_ITS_PLACE = re.compile(r"(?i:\bthe above\b|\babove\W*$)|\b[A-Z]\)? (?:and|or|nor|&) \(?[A-Z]\b")
_SPOKEN = r"(?:subtitles?|captions?|phrase|says?|said|saying|mention\w*)"
_QUOTATION = r"""(?:"[^"]+"|(?<!\w)'(?:[^']|(?<=\w)'(?=\w))+'(?!\w))"""
_SUBTITLE = re.compile(
    r"\b(?:the |a |an )?(?:(?!after|before)\w+ (?=says?|said|mention))?"
    rf"{_SPOKEN}\b[\w ]{{0,20}}?[:,]? ?(?P<after>{_QUOTATION})(?: appear\w*| is (?:shown|said|mentioned))?"
    rf"|(?P<before>{_QUOTATION}) (?:is|was) (?:said|mentioned)",
    re.I,
)
_DID_FIRST = re.compile(r"(?:(?<=\bdo )|(?<=\bhappened )|(?<=\bhappens ))(first|last)(?=\?$)", re.I)
_ENDS = {"first": "in the first 10 seconds", "last": "in the last 10 seconds"}
_A_VISIT = re.compile(
    r"(?:(?:spend |stay |stand |be )?(?:at|in|by)|(?:go|went|come|return)(?: back)? to|visit) ", re.I
)
_IN_THE_VIDEO = re.compile(r"^in (?:the|this) video, ", re.I)
_A_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w{2,}")
_MARK = "\u2063subtitled\u2063"  # stands for a quotation while the sentence is taken apart
_MAIN_CLAUSE = re.compile(
    rf"(?:^|[,.:;!-]'? )(?:(?:in|at|on|for|to) )?(?:(?:what|which|who|where|why|how)\b|when {AUXILIARY}\b)",
    re.I,
)
_SETTING = re.compile(
    r"(?<!same time) (?:while|when|as(?= (?:i|we|he|she|they|the)\b)|during) (?P<clause>.+?)\?", re.I
)
_WITHOUT_THE_VERB = re.compile(
    rf"^(?:leave|put|\w+(?= (?:down |away )?{DETERMINER} ))(?: down| away)? | (?:down|away|end up|seen)$",
    re.I,
)
_OF_THE_VIDEO = re.compile(
    r" (?:in|during|of) (?:the|this) (?:whole |entire )?(?:video|recording|clip)\b", re.I
)


@dataclass(frozen=True)
class _Sentence:
    """A question, in its parts."""

    main: str
    setting: str
    """What was going on at the time: the sentences before it, and its "while" or "when"."""
    grounding: Grounding


def plan_by_rules(question: str, options: tuple[str, ...] = (), has_poses: bool = False) -> Plan:
    """Plan a question from its words alone. Add no rules. tests/planning/plans.jsonl has their plans."""
    english = in_english(question.strip())
    whole = plain((english or question)[-_LONGEST:])
    text, window = take_window(_DID_FIRST.sub(lambda found: _ENDS[found[1].lower()], whole))
    sentence = _taken_apart(text or whole)
    tracks = tuple(name for name, sign in _NAMES_A_TRACK.items() if sign.search(whole))
    grounding = replace(sentence.grounding, tracks=tracks)
    graph_query = graph_query_of(whole, options)
    compares = compares_things(whole, options)
    place_comparison = place_comparison_of(whole) if compares else None
    answer_type = answer_type_of(sentence.main) if sentence.main.endswith("?") else AnswerType.DESCRIPTION
    anchor = grounding.anchor.text if grounding.anchor else ""
    plan = Plan(
        question=question,
        options=options,
        grounding=grounding,
        steering=_taken_apart((text or whole).rstrip("?") + "?").grounding,
        literal=query_for(" ".join(question.split())),
        graph_query=graph_query,
        time_comparison=time_comparison_of(whole, grounding) if compares and not place_comparison else None,
        place_comparison=place_comparison,
        thing=thing_shown(whole, grounding),
        options_can_move=not any(map(_TIED_TO_ITS_PLACE.search, options)),
        may_be_said=not _ABOUT_LOOKS.search(whole),
        answer_type=answer_type_of(text) if answer_type_of(text) in _ABOUT_ALL else answer_type,
        things=things_in(f"{sentence.main} {_with_a_subject(anchor)}. {_with_a_subject(sentence.setting)}")[
            :_MOST_THINGS
        ],
        events=() if place_comparison or grounding.anchor else scenes_in(whole.rpartition(". ")[2], options),
        names=tuple(_A_NAME.findall(whole)) if english is None else (),
        window=window,
        about_a_frame=_OF_THE_VIDEO.sub("", sentence.main),
        steps=steps_in(text),
        needs_speech=answer_type is AnswerType.QUOTE or bool(_ABOUT_TALK.search(sentence.main)),
        is_about_a_visit=bool(_A_VISIT.match(grounding.query.text)),
        is_a_question=is_question(whole),
        counts_those_with=not counts_all_recordings(whole),
        is_english=english is None,
    )
    plan = _for_its_kind(plan, text, sentence.setting)
    # A search can answer the open forms of these in seconds, where a new palace would take minutes.
    searches = not options and (
        plan.events or grounding.anchor or plan.answer_type in (AnswerType.LAST_PLACE, AnswerType.TIMES)
    )
    return replace(plan, needs_graph=not searches and needs_graph(whole, graph_query, has_poses))


def _for_its_kind(plan: Plan, text: str, setting: str) -> Plan:
    """Some kinds look for something other than what their words describe."""
    grounding = plan.grounding
    is_about_all = plan.answer_type in _ABOUT_ALL and not grounding.anchor
    if is_about_all or _OF_THE_WHOLE.search(text):
        return replace(
            plan, grounding=Grounding(grounding.query, "whole", tracks=grounding.tracks), things=()
        )
    if plan.window and not (content_words(grounding.query.text) or grounding.anchor or plan.events):
        return replace(plan, grounding=replace(grounding, relation="whole"))
    if not plan.options and (several := compared(text)):
        answer_type, events, expects = several
        first = Grounding(events[0].query, tracks=grounding.tracks)
        return replace(plan, grounding=first, answer_type=answer_type, events=events, expects=expects)
    if (
        plan.answer_type is AnswerType.LENGTH
        and grounding.anchor
        and len(content_words(grounding.query.text)) > 1
    ):
        # Looking only just beside the other event would cut a long activity short.
        return replace(plan, grounding=Grounding(grounding.query, tracks=grounding.tracks))
    if grounding.anchor or setting:
        return (
            replace(plan, answer_type=AnswerType.PLACE) if plan.answer_type is AnswerType.LAST_PLACE else plan
        )
    if thing := thing_in_final_state(text):
        return replace(plan, grounding=_last(query_for(thing), grounding))
    is_last_seen = plan.answer_type is AnswerType.PLACE and grounding.ordinal == -1
    if is_last_seen or (plan.answer_type is AnswerType.LAST_PLACE and grounding.ordinal <= 0):
        thing = _WITHOUT_THE_VERB.sub("", grounding.query.text)
        grounding = _last(query_for(thing), grounding)
        return replace(plan, answer_type=AnswerType.LAST_PLACE, grounding=grounding)
    return plan


def _with_a_subject(clause: str) -> str:
    """Add a subject, so that the "salt" of "add salt" is seen to be a thing."""
    return f". I {clause}" if is_verb(clause.partition(" ")[0].lower()) else f". {clause}"


def _last(query: Query, grounding: Grounding) -> Grounding:
    return Grounding(query, "nth", ordinal=grounding.ordinal or -1, tracks=grounding.tracks)


def _taken_apart(whole: str) -> _Sentence:
    quoted = " ".join((each["after"] or each["before"])[1:-1] for each in _SUBTITLE.finditer(whole))
    text = _SUBTITLE.sub(lambda found: _MARK + "," * found[0][:-1].endswith(","), whole)
    asks = text.endswith("?")
    rest, ordinal, counts_times = take_ordinal(text, asks)
    may_be_timed = asks or re.match(r"(?i)(?:before|after|just|right)\b", text)
    if may_be_timed and (timed := take_anchor(rest)):
        subject, side, event = timed
        main, setting = _main_and_setting(_IN_THE_VIDEO.sub("", subject))
        event = with_names(event, things_in(f"{main}. {setting}"))
        main = with_names(main, () if things_in(main) else things_in(event))
        # The scene that opens a long question is that of its event, which may be no more than a subtitle.
        seen = as_event(event.replace(_MARK, ""))
        anchor = _query(f"{setting} {seen}" if _MARK in event or not content_words(seen) else seen, quoted)
        if content_words(anchor.text) or quoted:
            # In "what did I do first after lunch?", first only repeats that the moment is the nearest one.
            grounding = Grounding(_query(described(main), ""), side, anchor, ordinal * counts_times)
            return _Sentence(main, setting, grounding)
    main, setting = _main_and_setting(rest)
    main = with_names(main, () if things_in(main) else things_in(setting))
    query = _query(f"{described(main)}, {as_event(setting)}" if asks else rest, quoted)
    if ordinal and (content_words(query.text) or quoted):
        return _Sentence(main, setting, Grounding(query, "nth", ordinal=ordinal))
    return _Sentence(main, setting, Grounding(query))


def _main_and_setting(text: str) -> tuple[str, str]:
    starts = [found.start() for found in _MAIN_CLAUSE.finditer(text)] if text.endswith("?") else []
    start = 0 if not starts or (starts[0] == 0 and ". " not in text) else starts[-1]
    before, main = text[:start], text[start:].lstrip(",.:;!-' ")
    during = _SETTING.search(main)
    if during and not _OF_THE_VIDEO.match(during[0]):
        main = main[: during.start()] + "?"
        before = f"{with_names(during['clause'], things_in(main))}. {before}"
    return main.replace(_MARK, "that"), re.sub(r"(?i)^(?:while|when|as) ", "", before).strip(" .")


def _query(description: str, quoted: str) -> Query:
    # A subtitle's words are not something to see, so they are kept from the encoder.
    text = " ".join(re.sub(rf"(?i)(?:\b(?:when|while|as) )?{_MARK}", "", description).split())
    return query_for(text.strip(" ,.") or "a scene", quoted)
