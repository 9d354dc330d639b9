"""Patterns for what may stand between a mention and its attribute, in plain text.

Each repeat is atomic and bounded, so that a long list costs no more than its length.
"""

_MEAL = r"[早中晚]?[餐饭][前后时]|(?:with|after|before) (?:food|meals?|water|breakfast|dinner)"

# Between a drug and an order, or two orders: a few words, unless they start another statement.
BEFORE_ORDER = (
    rf"(?: ?\([^()]{{1,24}}\))?(?:[ \"():*×/®-]|d[\d,d-]{{1,7}}|[\d.]{{1,5}} ?%|{_MEAL}"
    r"|(?:(?![后因于前时及和与或予加改停并联])[\u4e00-\u9fff]){1,5}+(?![\u4e00-\u9fff])"
    r"|(?!(?:and|or|but|with|after|before|until|when|while|since|plus|who|within)\b)[a-z]++\b"
    r"){0,14}+"
    rf"(?:[,、] ?(?:{_MEAL}|服用|每次|一次|每|共计?|连[用服续]|持续|疗程|总?剂量为?|用法:?"
    r"|for|x|then|given|at|a dose of|total of| )*+)?"
)

# What a drug is made up in, and how many a box holds, are not its dose.
SOLVENT_OR_PACK = (
    r" ?(?:\+|加入?|溶于|入|in) ?(?:[\d.]{1,4}%)? ?"
    r"(?:氯化钠|生理盐水|葡萄糖|ns|gs|d5w|(?:normal )?saline)(?:注射液|溶液)?"
    r" ?\d{1,4} ?(?:ml|毫升)中?"
    r"| ?[*×x] ?(?:[7-9]|\d{2,3})[片粒支袋](?:/[盒瓶])?"
)

_EARLIER_VALUE = r"from [\d.,]{1,9} ?[a-zμ/%]{0,8} to|[由从][\d.]{1,9}[^,。;\d]{1,12}?[至到]"
_VALUE_WORDS_ZH = (
    r"[为是达至到约示呈在均仍仅]|,为|低至|控制|[上回]升|下降[至到]|最[高低]|高达|波动[于在]?"
    r"|维持|测定|检[测查]|结果|水平|计数|浓度|定量|提示|回报|分别|明显|轻度|显著|稍|略|进行性"
    r"|较前|[升降]高?至|值|数"
)
_VALUE_WORDS_EN = (
    r"levels?|counts?|concentrations?|values?|scores?|tit(?:er|re)s?|results?|tests?|testing|ratio"
    r"|was|were|is|are|be|been|ha[sd]|of|at|to|up|down|all|both|also|still|now|only|about|around"
    r"|measur(?:ed|ing)|show(?:ed|s|ing)|revealed|remain(?:ed|s)|returned|came back|found|noted"
    r"|rose|fell|dropped|peaked|reached|improved|trending|trended|stable|stabili[sz]ed|estimated"
    r"|documented|approximately|markedly|mildly|slightly|significantly|strongly|weakly|otherwise"
    r"|completely|today|this morning|on admission|on arrival"
    r"|in the(?= \d+0s)|(?:by|on|in) (?:[a-z]+ ){1,2}(?=was|were)"
)
BEFORE_VALUE = (
    r"(?: ?\([^()\d]{1,24}\d?\)|\))?(?>[ :=(\"【\[]|-(?= )|(?<! )-"
    rf"|{_EARLIER_VALUE}|{_VALUE_WORDS_ZH}|(?:{_VALUE_WORDS_EN})\b){{0,16}}?"
)

_DURATION_WORDS_ZH = (
    r"等|症状|不适|病史|史|已经?有?|持续|反复|间断|发作|加重|约|近|达|有|病程"
    r"|,(?=持续|已|病程)|,每次|[伴、及][^,。;\n\d伴、及一二两三四五六七八九十半数几]{1,6}+"
)
_DURATION_WORDS_EN = (
    r"for|over|the|past|last|of|about|nearly|almost|approximately|lasting|lasted|that|which|has"
    r"|have|had|been|persisted|present|ongoing|going on|on and off|off and on|intermittently|now"
)
_SITE = r"(?:in|of|on) (?:the|his|her|both) (?:[a-z]+ ){1,2}(?=for )"
BEFORE_DURATION = (
    rf"(?>[ :(\"x×*]|{_DURATION_WORDS_ZH}|{_SITE}|(?:{_DURATION_WORDS_EN})\b){{0,14}}?"
)
