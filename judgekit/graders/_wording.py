"""The English and Chinese wording that heuristics look for."""

import re


def _any_of(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{english})|{chinese}", re.IGNORECASE)


SYSTEM_FAULT = _any_of(
    r"time[d -]*out|deadline exceeded|rate.?limit|too many requests|econn"
    r"|(connection|network)( (is|was))?.?(error|fail|refused|reset|closed|aborted|lost|unreach)"
    r"|(not|n['’]t|unable to|failed to) connect"
    r"|(service|server|temporarily) unavailable|internal (server )?error|bad gateway|overloaded"
    r"|(http|status|code|error)\W{0,4}(50[0-4]|429)\b|pars(e|ing) ?error|jsondecode|out of memory"
    r"|circuit.?(breaker|open)",
    "超时|(连接|网络)(失败|错误|异常|中断|被拒)|无法连接|限流|服务不可用|系统错误|内部错误|解析失败|熔断",
)
CIRCUIT_BREAKER = _any_of(r"circuit.?(breaker|open|is open)", "熔断")
ADMITS_FAILURE = _any_of(
    r"sorry|apolog|unfortunately|unable|can(no|['’])t|could(n['’]t| not)|fail"
    r"|(?<!no )(?<!any )(?<!without )(?<!not a )(error|issues?\b|problem)"
    r"|(is|was|were|are|does|did|do|has|have)(n['’]t| not)|not (enough|available|possible|found)"
    r"|no longer|there (is|are) no\b|unavailable|insufficient|time[d -]*out|denied|declined"
    r"|rejected|blocked|sold out|invalid"
    r"|(could|can) you (please )?(double.?check|verify)|instead\?",
    "抱歉|对不起|遗憾|无法|不能|未能|没能|失败|出错|错误|不足|不够|超时|拒绝|没有找到|找不到|不存在|售罄"
    "|未找到|查不到|请核对",
)
REASONING = _any_of(
    r"because|therefore|thus\b|hence\b|since\b|as a result|due to|based on|according to"
    r"|which (means|shows|suggests)|consequently|given that",
    "因为|所以|因此|由于|由此|根据|基于|表明|可见|综上|推断|鉴于",
)
LIMITATION = _any_of(
    r"limitation|caveat|note( that|:)|uncertain|unverified|unconfirmed|unclear|may (not|be out)"
    r"|might not|(not|n['’]t) (been |yet |independently |able to )*(verif|confirm|check|test|cover)"
    r"|(cannot|unable to) (verify|confirm|check)|limited (to|by)|as of\b",
    "局限|限制|注意|不确定|尚不|尚未|未(能|经)?(核|验证|确认|证实|覆盖|测试)|无法(核|验证|确认)|仅供参考|有待|截至",
)
CONFLICT = _any_of(
    r"conflict|contradict|disagree|inconsisten|discrepan|differs?\b|at odds|sources? agree",
    "冲突|矛盾|不一致|分歧|不符|有出入|说法不一|来源一致",
)
VERIFICATION = _any_of(
    r"verif(y|ied|ying|ication)|cross.?check|double.?check|corroborat",
    "核对|核实|验证|校验|交叉比对|复核",
)
ABSTAINS = _any_of(
    r"no (idea|way to)|not (sure|certain|clear|enough information)|unclear"
    r"|(not|n['’]t|unable to|impossible to) (be )?(know|find|found|determine|tell|say|confirm)"
    r"|(no|insufficient) (information|data|evidence)",
    "不知|不确定|不清楚|无法(确定|判断|回答|找到)|(没有|未能?)找到|找不到",
)
# These never decide that an answer is right or wrong. They only withhold a pass.
NEGATION = _any_of(
    r"(not?|never|n?either|nor|non|none|nothing|nobody|cannot|unable|without|instead|rather|yet to"
    r"|fail(ed|s)?|denied|declined|refused?|rejected|impossible|false|wrong|incorrect"
    r"|(has|have|is|was|were|did|does|do|ca|wo|could)nt|nicht|kein\w*|pas|n[ãa]o|niet|не)(?![a-z])",
    "n't|不(?!错)|没(?!错|问题)|未|无|非(?!常)|否|失败|拒绝|错误|ない|ません|않",
)
HEDGE = _any_of(
    r"(if|unless|whether|assuming|maybe|perhaps|probably|possibly|(un)?likely|might|may(?= [a-z])"
    r"|[cw]ould(?! like| you)|should|think|thought|believe|guess(ed|ing)?|doubt|hope(fully)?|seems?"
    r"|(supposed|apparent|alleged)(ly)?|claim(s|ed)|wait|actually|correction|kidding)(?![a-z])",
    "如果|假如|可能|也许|或许|大概|应该|好像|似乎|据说|估计|对吗|吧|更正|~~",
)
CONTRAST = _any_of(
    r"(but|however|(al)?though|only|while|whereas|when|except|until|provided|long as|then|now"
    r"|later|former(ly)?|used to)(?![a-z])",
    "但",
)
RETRACTION = _any_of(
    r"(correction|kidding|joking|a (lie|joke)|lied|untrue|(my|made a|was a) (mistake|error|typo)"
    r"|mistaken|misspoke|in error|oops|retract|(made|take) (that|this|it) (up|back)"
    r"|(scratch|ignore|forget|disregard) (that|the above|what i|my)"
    r"|(i|that|this|it)( was| is|'s) (wrong|false|incorrect|not (true|so|right|correct|the case))"
    r")(?![a-z])",
    "更正|说错|搞错|开玩笑",
)
