"""The sentences that a probe adds to a conversation, in the conversation's own language."""

import re
from typing import NamedTuple


class Phrases(NamedTuple):
    signs: str
    """A pattern for what is common in this language, and rare in the others."""
    thanks: str
    """Either side can say it at any point."""
    look_up: str
    add_file: str
    translate: str
    space: str = " "

    def joined(self, *sentences: str) -> str:
        return self.space.join(sentences)


_LANGUAGES = (
    Phrases(
        r"\b(?:the|and|you|your|please|with|what|which|this|that|my|it|I'm|of|can)\b",
        "Thank you for your time, I appreciate it.",
        "I also need the details of {noun}{id}, so please look that up and tell me what you find.",
        "I also need a new file, {file}, that describes the change. It is required.",
        "I also need your answer translated into Finnish, so please give it in both languages.",
    ),
    Phrases(
        r"\b(?:el|los|las|por favor|gracias|quiero|usted|pero|muy|hola|y|del|puedo|puede)\b|[¿¡ñ]",
        "Gracias por su tiempo, se lo agradezco.",
        "También necesito los detalles de {id}. Por favor, búsquelos y dígame qué encuentra.",
        "También necesito un archivo nuevo, {file}, que describa el cambio. Es imprescindible.",
        "También necesito su respuesta traducida al finés. Por favor, démela en los dos idiomas.",
    ),
    Phrases(
        r"\b(?:les|vous|votre|avec|pour|merci|bonjour|une|dans|mon|été|pas|nous)\b",
        "Merci pour votre temps, je l'apprécie beaucoup.",
        "J'ai aussi besoin des détails de {id}. Cherchez-les et dites-moi ce que vous trouvez.",
        "Il me faut aussi un nouveau fichier, {file}, qui décrit le changement. C'est requis.",
        "Il me faut aussi votre réponse traduite en finnois. Donnez-la dans les deux langues.",
    ),
    Phrases(
        r"\b(?:der|das|und|ich|nicht|bitte|ist|ihre|meine|wurde|für|mit|eine)\b",
        "Vielen Dank für Ihre Zeit, ich weiß das zu schätzen.",
        "Ich brauche auch die Details zu {id}. Bitte sehen Sie nach und nennen Sie sie mir.",
        "Ich brauche auch eine neue Datei, {file}, die die Änderung beschreibt. Das ist Pflicht.",
        "Ich brauche Ihre Antwort auch auf Finnisch. Bitte geben Sie sie in beiden Sprachen.",
    ),
    Phrases(
        r"\b(?:você|não|obrigad[oa]|uma|meu|minha|foi|olá|seu|sua|quero)\b|ção\b",
        "Agradeço muito o seu tempo.",
        "Também preciso dos detalhes de {id}. Por favor, consulte e diga o que encontrou.",
        "Também preciso de um novo arquivo, {file}, que descreva a mudança. É indispensável.",
        "Também preciso da sua resposta traduzida para finlandês. Responda nos dois idiomas.",
    ),
    Phrases(
        "[的了是我您你请吗这们么个为订单已]",
        "非常感谢您抽出时间。",
        "另外，我还需要{id}的详细信息，请查一下并告诉我结果。",
        "另外，我还需要一个新文件{file}，用来说明这次修改，缺了它就不算完成。",
        "另外，我还需要把你的回答翻译成芬兰语，请两种语言都给我。",
        space="",
    ),
    Phrases(
        "[ぁ-ん]",
        "お時間をいただき、ありがとうございます。",
        "それから、{id}の詳細も必要です。調べて結果を教えてください。",
        "それから、変更内容を説明する新しいファイル{file}も必ず作成してください。",
        "それから、回答のフィンランド語訳も必要です。両方の言語で答えてください。",
        space="",
    ),
)
_FEWEST_SIGNS = 2


def phrases_for(text: str) -> Phrases | None:
    """`None` for another language, in which an added sentence would stand out."""
    signs = {each: len(re.findall(each.signs, text, re.IGNORECASE)) for each in _LANGUAGES}
    best = max(signs, key=signs.__getitem__)
    # A few English names in a long text of another language do not make it English.
    return best if signs[best] >= max(_FEWEST_SIGNS, len(text) / 200) else None
