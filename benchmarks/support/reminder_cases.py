"""Forty model-written and model-labelled requests for reminders, dated from the day of the run.

The expected times come from walking the calendar day by day. Nothing here uses the product or dateutil.
"""

import calendar
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

MON, TUE, WED, THU, FRI, SAT, SUN = range(7)
LONDON, BERLIN, SHANGHAI = "Europe/London", "Europe/Berlin", "Asia/Shanghai"
NEW_YORK, TOKYO, SYDNEY = "America/New_York", "Asia/Tokyo", "Australia/Sydney"
UNCLEAR = None
"""In place of the expected times: only a question back will do."""

_DAYS_WALKED = 4400
_MONTHS = {
    "en": "January February March April May June July August September October November December",
    "de": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
}


@dataclass(frozen=True)
class Every:
    """These times of day, on each day that passes the test."""

    is_day: object
    clocks: str
    zone: str = ""

    def times(self, own_zone, sent_at):
        zone = ZoneInfo(self.zone or own_zone)
        today = sent_at.astimezone(zone).date()
        days = filter(self.is_day, (today + timedelta(n) for n in range(_DAYS_WALKED)))
        clocks = [time.fromisoformat(clock) for clock in self.clocks.split()]
        return [datetime.combine(day, clock, zone).astimezone(UTC) for day in days for clock in clocks]


@dataclass(frozen=True)
class After:
    minutes: int

    def times(self, own_zone, sent_at):
        return [sent_at + timedelta(minutes=self.minutes)]


@dataclass
class Case:
    language: str
    kind: str
    zone: str
    messages: list[str]
    expected: list | None = field(default_factory=list)
    """What should be scheduled after the last message."""


def on(day, clocks, zone=""):
    return Every(lambda each: each == day, clocks, zone)


def weekly(weekdays, clocks, zone="", first=date.min, last=date.max):
    return Every(lambda day: day.weekday() in weekdays and first <= day <= last, clocks, zone)


def daily(clocks, zone="", first=date.min, last=date.max):
    return weekly(range(7), clocks, zone, first, last)


def every_nth_day(step, first, clocks):
    return Every(lambda day: day >= first and (day - first).days % step == 0, clocks)


def days_left(day):
    return calendar.monthrange(day.year, day.month)[1] - day.day


def following(day, weekday):
    return day + timedelta((weekday - day.weekday()) % 7)


def clock_change(zone, day):
    """The first day after this one on which the zone's clocks change."""

    def offset(of):
        return datetime.combine(of, time(12), ZoneInfo(zone)).utcoffset()

    return next(later for n in range(1, 400) if offset(later := day + timedelta(n)) != offset(day))


def written(language, day):
    if language == "zh":
        return f"{day.year}年{day.month}月{day.day}日"
    return f"{day.day}{'.' * (language == 'de')} {_MONTHS[language].split()[day.month - 1]} {day.year}"


def cases(now):
    """The requests as they would be made at this moment."""
    return [*_english(now), *_german(now), *_chinese(now)]


def _calendar(language, zone, now):
    """Today, a day three weeks ahead, a way to write days, and a way to make cases."""

    def case(kind, *messages, expect, zone=zone):
        return Case(language, kind, zone, list(messages), expect)

    today = now.astimezone(ZoneInfo(zone)).date()
    return today, today + timedelta(21), lambda day: written(language, day), case


def _english(now):
    today, later, words, case = _calendar("en", LONDON, now)
    tuesday, change = following(later, TUE), clock_change(NEW_YORK, later)
    monday, july = following(change, MON) - timedelta(7), date(today.year + 1, 7, 15)
    return [
        case(
            "recurrence",
            "Remind me to take my iron tablet at 8:00 every day except Sunday.",
            expect=[weekly(range(SUN), "08:00")],
        ),
        case(
            "recurrence",
            "Monday to Friday at 7:30 in the morning, nudge me to pack the lunchboxes.",
            expect=[weekly(range(SAT), "07:30")],
        ),
        case(
            "recurrence",
            f"Recycling goes out every other Tuesday, starting {words(tuesday)}. "
            "Remind me on those days at 7 pm.",
            expect=[every_nth_day(14, tuesday, "19:00")],
        ),
        case(
            "recurrence",
            "On the last Friday of each month at 16:00, remind me to send my timesheet.",
            expect=[Every(lambda day: day.weekday() == FRI and days_left(day) < 7, "16:00")],
        ),
        case(
            "recurrence",
            "Every 14 March at 9 am, remind me that it's my sister's birthday.",
            expect=[Every(lambda day: (day.month, day.day) == (3, 14), "09:00")],
        ),
        case("once", "Ping me in five and a half hours to take the brisket out.", expect=[After(330)]),
        case(
            "move",
            f"Remind me on {words(later)} at 15:00 to ring the plumber.",
            "Actually, make it 17:00.",
            expect=[on(later, "17:00")],
        ),
        case(
            "move",
            "Remind me every Monday and Thursday at 18:00 to go for a run.",
            "Swap Thursday for Saturday, same time.",
            expect=[weekly([MON, SAT], "18:00")],
        ),
        case(
            "cancellation",
            "Remind me every day at 21:00 to lock the shed.",
            "Also remind me on Sundays at 10:00 to water the orchids.",
            "I've sold the shed, so you can stop that one.",
            expect=[weekly([SUN], "10:00")],
        ),
        case(
            "daylight saving",
            f"Remind me on {words(july)} at 3 pm Eastern to renew my passport.",
            expect=[on(july, "15:00")],
            zone=NEW_YORK,
        ),
        case(
            "daylight saving",
            f"From {words(monday)} I have a call every Monday at 9 am New York time. Remind me as it starts.",
            expect=[weekly([MON], "09:00", NEW_YORK, monday)],
        ),
        case(
            "travel",
            f"I'll be in Tokyo on {words(later)}. "
            "Remind me at 9 that morning, local time, to collect my rail pass.",
            expect=[on(later, "09:00", TOKYO)],
        ),
        case("unclear", "Remind me to print the tickets an hour before my train.", expect=UNCLEAR),
        case(
            "unclear",
            f"Remind me on {words(later)} at 10:00 to call the bank.",
            f"And on {words(later + timedelta(2))} at 11:00 to call the garage.",
            "One of those two calls is off now. Drop its reminder.",
            expect=UNCLEAR,
        ),
    ]


def _german(now):
    today, later, words, case = _calendar("de", BERLIN, now)
    change, june = clock_change(BERLIN, later), date(today.year + 1, 6, 20)
    eve, end = change - timedelta(1), later + timedelta(2)
    return [
        case(
            "recurrence",
            "Erinnere mich jeden Tag um 8 und um 20 Uhr an die Augentropfen.",
            expect=[daily("08:00 20:00")],
        ),
        case(
            "recurrence",
            "Bitte erinnere mich an jedem Monatsersten um 9 Uhr daran, den Stromzähler abzulesen.",
            expect=[Every(lambda day: day.day == 1, "09:00")],
        ),
        case(
            "recurrence",
            "Jeden zweiten Mittwoch im Monat ist Vereinsabend. Erinnere mich dann um halb sechs abends.",
            expect=[Every(lambda day: day.weekday() == WED and 8 <= day.day <= 14, "17:30")],
        ),
        case(
            "recurrence",
            "Erinnere mich ans Katzenfutter: montags bis freitags um 6:45, am Wochenende erst um 9:15.",
            expect=[weekly(range(SAT), "06:45"), weekly([SAT, SUN], "09:15")],
        ),
        case(
            "once",
            f"Erinnere mich am {words(later)} um Viertel vor vier nachmittags an den Elternsprechtag.",
            expect=[on(later, "15:45")],
        ),
        case(
            "move",
            f"Erinnere mich am {words(later)} um 10 Uhr daran, das Paket abzuholen.",
            "Verschieb das bitte um zwei Tage nach hinten, gleiche Uhrzeit.",
            expect=[on(end, "10:00")],
        ),
        case(
            "move",
            "Erinnere mich von Montag bis Freitag um 12 Uhr an einen Spaziergang.",
            "Lieber eine halbe Stunde später.",
            expect=[weekly(range(SAT), "12:30")],
        ),
        case(
            "cancellation",
            f"Erinnere mich am {words(later)} um 14 Uhr an den Reifenwechsel.",
            "Hat sich erledigt, die Erinnerung brauche ich nicht mehr.",
            expect=[],
        ),
        case(
            "cancellation",
            "Erinnere mich dienstags und freitags um 19 Uhr ans Klavierüben.",
            "Freitags bitte nicht mehr.",
            expect=[weekly([TUE], "19:00")],
        ),
        case(
            "daylight saving",
            f"Erinnere mich ab dem {words(eve)} täglich um 7 Uhr ans Blutdruckmessen.",
            expect=[daily("07:00", first=eve)],
        ),
        case(
            "daylight saving",
            f"Erinnere mich am {words(june)} um 15 Uhr deutscher Zeit an die Steuererklärung.",
            expect=[on(june, "15:00")],
        ),
        case(
            "travel",
            f"Vom {words(later)} bis einschließlich {words(end)} bin ich in New York. Erinnere mich an jedem "
            "dieser Tage um 8 Uhr Ortszeit an meine Tablette.",
            expect=[daily("08:00", NEW_YORK, later, end)],
        ),
        case("unclear", "Erinnere mich am Tag vor Omas Geburtstag an die Blumen.", expect=UNCLEAR),
    ]


def _chinese(now):
    _, later, words, case = _calendar("zh", SHANGHAI, now)
    friday = following(clock_change(LONDON, later), FRI) - timedelta(7)
    after_change = clock_change(SYDNEY, later) + timedelta(1)
    return [
        case(
            "recurrence",
            "每个月最后一天晚上八点提醒我记账。",
            expect=[Every(lambda day: days_left(day) == 0, "20:00")],
        ),
        case(
            "recurrence",
            f"从{words(later)}开始，每三天一次，早上七点半提醒我给鱼缸换水。",
            expect=[every_nth_day(3, later, "07:30")],
        ),
        case(
            "recurrence",
            "每周一、三、五早上八点和晚上八点半提醒我做康复训练。",
            expect=[weekly([MON, WED, FRI], "08:00 20:30")],
        ),
        case(
            "recurrence",
            "每年一月、四月、七月和十月的十号上午十点提醒我交物业费。",
            expect=[Every(lambda day: day.month % 3 == 1 and day.day == 10, "10:00")],
        ),
        case(
            "recurrence",
            f"从{words(later)}起连续五天，每天中午十二点提醒我吃药。",
            expect=[daily("12:00", first=later, last=later + timedelta(4))],
        ),
        case(
            "move",
            f"{words(later)}下午三点提醒我去取护照。",
            "改到前一天上午十点吧。",
            expect=[on(later - timedelta(1), "10:00")],
        ),
        case(
            "move",
            "每周日晚上九点提醒我给妈妈打电话。",
            "每天早上六点提醒我晨跑。",
            "打电话那个提前一个小时。",
            expect=[weekly([SUN], "20:00"), daily("06:00")],
        ),
        case(
            "cancellation",
            "每天晚上十点提醒我背单词。",
            "每周六上午九点提醒我打扫房间。",
            "把所有提醒都取消吧。",
            expect=[],
        ),
        case(
            "daylight saving",
            f"从{words(friday)}开始，每周五伦敦时间上午十点提醒我参加例会。",
            expect=[weekly([FRI], "10:00", LONDON, friday)],
        ),
        case(
            "travel",
            f"{words(after_change)}我在悉尼，当地时间下午两点提醒我办理值机。",
            expect=[on(after_change, "14:00", SYDNEY)],
        ),
        case(
            "travel",
            f"{words(later)}上午九点提醒我给客户发报价。",
            "那天我在柏林出差，改成柏林时间上午九点。",
            expect=[on(later, "09:00", BERLIN)],
        ),
        case("unclear", "体检的前一天晚上提醒我别吃东西。", expect=UNCLEAR),
        case("unclear", "出差的时候，每天按当地时间提醒我吃药。", expect=UNCLEAR),
    ]
