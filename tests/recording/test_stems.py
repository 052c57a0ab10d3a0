import pytest
from support.videos import coloured

import vidloci
from vidloci.core import Subtitle
from vidloci.data import write_subtitles
from vidloci.recording import is_english

TALKS = {
    "chinese": ["今天早上天氣很好", "我的貓在公園散步", "他昨天買了新的電腦和飛機票"],
    "japanese": ["今日はいい天気ですね", "午後に公園を散歩します", "明日は東京でiPhoneとコーヒーを買います"],
    "korean": ["오늘은 날씨가 좋습니다", "오후에 공원을 산책합니다", "내일 서울에서 회의가 있고 물을 마셔요"],
    "thai": ["วันนี้อากาศดีมาก", "ตอนบ่ายเราไปเดินเล่นที่สวน", "พรุ่งนี้มีประชุมที่กรุงเทพตอนเช้า"],
    "hindi": ["आज बहुत काम है", "हम पार्क में टहलते हैं", "उसने कल नई किताबें खरीदीं"],
    "arabic": ["الطقس جميل اليوم", "ذَهَبْنَا إلى الحَدِيقَة", "اشترى القلم والكتاب بالمدرسة"],
    "hebrew": ["מזג האוויר נעים היום", "הָלַכְנוּ לַיַּעַר", "מחר יש פגישה בירושלים"],
    "greek": ["Ο καιρός είναι καλός", "Περπατάμε στο πάρκο", "Το χρώμα της θάλασσας"],
    "russian": ["Сегодня хорошая погода", "Мы нарядили ёлку", "Завтра встреча в Москве"],
    "polish": ["Dzisiaj jest ładna pogoda", "Mieszkamy w Warszawie", "Jutro jedziemy pociągiem przez Łódź"],
    "german": ["Heute ist es schön", "Wir spielen mit den Kindern", "Die Straße führt zu den Häusern"],
    "turkish": [
        "Bugün hava çok güzel",
        "Kitaplarımızı evde bıraktık",
        "Yarın İSTANBUL'da toplantıda olacağız",
    ],
    "bengali": ["আজ আবহাওয়া খুব ভালো", "আমরা বিকেলে হাঁটতে যাই", "প্রতিটি টিকিটের দাম চল্লিশ ইউরো"],
    "vietnamese": ["Hôm nay trời đẹp", "Má tôi đang nấu cơm", "Ngày mai chúng tôi đi Đà Nẵng"],
    "english": [
        "The corn is on the planet",
        "We were running to the cafe",
        "Two ｉＰｈｏｎｅｓ lay by the knives",
    ],
}


def talk_in(language, folder):
    video = coloured(folder / "talk.mp4", 30, [], fps=1)
    cues = [Subtitle(12 * place + 1, 12 * place + 4, text) for place, text in enumerate(TALKS[language])]
    write_subtitles(video.with_suffix(".srt"), cues)
    return video


@pytest.mark.parametrize(
    ("language", "places"),
    [
        # The absent Chinese words sound like 天氣 and 飛機, or share a character with 電腦.
        ("chinese", {"电脑": 2, "飞机": 2, "猫": 1, "田七": None, "肥鸡": None, "电话": None}),
        ("japanese", {"iPhone": 2, "ｺｰﾋｰ": 2, "公園": 1, "京都": None}),
        ("korean", {"회의": 2, "회의는": 2, "서울": 2, "물": 2, "산책": 1, "책": None, "회사": None}),
        ("thai", {"อากาศ": 0, "ประชุม": 2, "กรุงเทพ": 2, "สวน": 1, "ส่วน": None, "ไดโนเสาร์": None}),
        ("hindi", {"किताब": 2, "काम": 0, "कम": None, "डायनासोर": None}),
        ("arabic", {"كتاب": 2, "مدرسة": 2, "حديقة": 1, "ديناصور": None}),
        ("hebrew", {"ירושלים": 2, "הפגישה": 2, "יער": 1, "דינוזאור": None}),
        ("greek", {"ΘΑΛΑΣΣΑ": 2, "παρκο": 1, "δεινόσαυρος": None}),
        ("russian", {"Москва": 2, "елка": 1, "погоня": None}),
        ("polish", {"Lodz": 2, "Łódź": 2, "Warszawa": 1, "pogoń": None}),
        ("german", {"Haus": 2, "Strasse": 2, "Kind": 1, "Maus": None}),
        ("turkish", {"istanbul": 2, "toplantı": 2, "kitap": 1, "top": None}),
        ("vietnamese", {"Da Nang": 2, "má": 1, "mã": None}),
        ("english", {"iphone": 2, "knife": 2, "run": 1, "café": 1, "corner": None, "plan": None}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_word_finds_the_sentence_that_has_it_and_no_other(engine, tmp_path, language, places):
    video = talk_in(language, tmp_path)
    searching = engine()
    quoted = {query: searching.search(video, query).moments[0].text for query in places}
    assert quoted == {
        query: None if place is None else TALKS[language][place] for query, place in places.items()
    }


def test_speech_is_english_only_if_its_small_words_are():
    talks = {language: " ".join(sentences) for language, sentences in TALKS.items()}
    talks["dutch"] = "Morgen is er een vergadering in het kantoor en daarna gaan wij samen eten"
    assert [language for language, text in talks.items() if is_english(text, is_speech=True)] == ["english"]
    assert is_english("Quarterly results Revenue rose Call setTimeout twice Debug Console Terminal Output")


@pytest.mark.pretrained
def test_meaning_is_matched_in_any_language_and_an_absent_word_is_not(engine, tmp_path):
    searching = engine(f"tracks.meaning_model={vidloci.Config().tracks.meaning_model}")
    for language, places in {
        "thai": {"ไดโนเสาร์": None, "a meeting in Bangkok": 2},
        "korean": {"공룡": None, "회의": 2},
        "hindi": {"डायनासोर": None, "पुस्तकों की ख़रीदारी": 2},
        "chinese": {"恐龙": None, "购买计算机": 2},
        "bengali": {"জিরাফ": None, "ইউরো": 2},  # The encoder was not trained on it.
        "polish": {"dinozaur": None, "Lodz": 2},
        "english": {"恐龙": None, "跑去咖啡馆": 1},
    }.items():
        (tmp_path / language).mkdir()
        video = talk_in(language, tmp_path / language)
        for query, place in places.items():
            expected = None if place is None else TALKS[language][place]
            assert searching.search(video, query).moments[0].text == expected, query
