# Model-written and model-labelled. Each language has a short history of the user's messages, questions with a
# word of the message that answers them, and messages that should recall nothing.
en:
  history: ["Good morning, how are you?", "My name is Anna Berger.", "I moved to Leeds in March.", "I am allergic to penicillin.", "Thanks, that was helpful!", "My sister Maria works as a nurse.", "Our cat is called Miso and she is twelve.", "I have been learning the cello for two years.", "The dentist's appointment is on Friday.", "I don't eat meat.", "The car needs new brakes.", "Good night, see you tomorrow."]
  questions: {"What am I called?": Anna, "Where do I live?": Leeds, "Can I take amoxicillin?": penicillin, "What does my sister do for a living?": Maria, "How old is my pet?": Miso, "Which instrument do I play?": cello}
  small_talk: ["Hey, how's it going?", "Thanks a lot!", "Good night!", "Haha, nice one", "Ok, sounds good", "Have a lovely weekend"]
  unrelated: ["What is the capital of Mongolia?", "How do black holes form?", "What is 17 times 23?", "Who wrote War and Peace?", "Why is the sky blue?", "How long should I boil an egg?"]
de:
  history: ["Guten Morgen, wie geht es dir?", "Mein Name ist Anna Berger.", "Ich bin im März nach Graz gezogen.", "Ich bin allergisch gegen Penicillin.", "Danke, das war hilfreich!", "Meine Schwester Maria ist Krankenpflegerin.", "Unsere Katze heißt Miso und ist zwölf.", "Ich lerne seit zwei Jahren Cello.", "Der Termin beim Zahnarzt ist am Freitag.", "Ich esse kein Fleisch.", "Das Auto braucht neue Bremsen.", "Gute Nacht, bis morgen."]
  questions: {"Wie heiße ich?": Anna, "Wo wohne ich?": Graz, "Darf ich Amoxicillin nehmen?": Penicillin, "Was macht meine Schwester beruflich?": Maria, "Wie alt ist mein Haustier?": Miso, "Welches Instrument spiele ich?": Cello}
  small_talk: ["Hallo, wie geht's?", "Vielen Dank!", "Gute Nacht!", "Haha, sehr schön", "Alles klar, passt", "Schönes Wochenende"]
  unrelated: ["Was ist die Hauptstadt der Mongolei?", "Wie entstehen Schwarze Löcher?", "Was ist 17 mal 23?", "Wer hat Krieg und Frieden geschrieben?", "Warum ist der Himmel blau?", "Wie lange muss ich ein Ei kochen?"]
es:
  history: ["Buenos días, ¿cómo estás?", "Mi nombre es Ana Ruiz.", "En marzo me mudé a Sevilla.", "Soy alérgica a la penicilina.", "¡Gracias, me ha servido!", "Mi hermana María es enfermera.", "Nuestra gata se llama Miso y tiene doce años.", "Llevo dos años aprendiendo violonchelo.", "La cita con el dentista es el viernes.", "No como carne.", "El coche necesita frenos nuevos.", "Buenas noches, hasta mañana."]
  questions: {"¿Cómo me llamo?": Ana, "¿Dónde vivo?": Sevilla, "¿Puedo tomar amoxicilina?": penicilina, "¿A qué se dedica mi hermana?": María, "¿Qué edad tiene mi mascota?": Miso, "¿Qué instrumento toco?": violonchelo}
  small_talk: ["Hola, ¿qué tal?", "¡Muchas gracias!", "¡Buenas noches!", "Jaja, qué bueno", "Vale, de acuerdo", "Buen fin de semana"]
  unrelated: ["¿Cuál es la capital de Mongolia?", "¿Cómo se forman los agujeros negros?", "¿Cuánto es 17 por 23?", "¿Quién escribió Guerra y paz?", "¿Por qué el cielo es azul?", "¿Cuánto tiempo se cuece un huevo?"]
zh:
  history: ["早上好，你今天怎么样？", "我的名字是王丽。", "我三月份搬到了杭州。", "我对青霉素过敏。", "谢谢，很有帮助！", "我姐姐王芳是护士。", "我们家的猫叫豆豆，十二岁了。", "我学大提琴已经两年了。", "星期五要去看牙医。", "我不吃肉。", "车子需要换刹车片。", "晚安，明天见。"]
  questions: {"我叫什么？": 王丽, "我住在哪里？": 杭州, "我可以吃阿莫西林吗？": 青霉素, "我姐姐做什么工作？": 王芳, "我的宠物多大了？": 豆豆, "我会什么乐器？": 大提琴}
  small_talk: ["你好，最近怎么样？", "非常感谢！", "晚安！", "哈哈，真不错", "好的，没问题", "周末愉快"]
  unrelated: ["蒙古的首都是哪里？", "黑洞是怎么形成的？", "17乘以23等于多少？", "《战争与和平》是谁写的？", "天空为什么是蓝色的？", "鸡蛋要煮多久？"]
ru:
  history: ["Доброе утро, как дела?", "Моё имя Анна Петрова.", "В марте я переехала в Казань.", "У меня аллергия на пенициллин.", "Спасибо, это помогло!", "Моя сестра Мария работает медсестрой.", "Нашу кошку зовут Мисо, ей двенадцать.", "Я два года учусь играть на виолончели.", "Приём у стоматолога в пятницу.", "Я не ем мясо.", "Машине нужны новые тормоза.", "Спокойной ночи, до завтра."]
  questions: {"Как меня зовут?": Анна, "Где я живу?": Казань, "Можно ли мне амоксициллин?": пенициллин, "Кем работает моя сестра?": Мария, "Сколько лет моему питомцу?": Мисо, "На каком инструменте я играю?": виолончели}
  small_talk: ["Привет, как жизнь?", "Большое спасибо!", "Спокойной ночи!", "Ха-ха, здорово", "Ладно, договорились", "Хороших выходных"]
  unrelated: ["Какая столица у Монголии?", "Как образуются чёрные дыры?", "Сколько будет 17 на 23?", "Кто написал «Войну и мир»?", "Почему небо голубое?", "Сколько варить яйцо?"]
ja:
  history: ["おはよう、元気？", "私の名前は佐藤花子です。", "三月に福岡へ引っ越しました。", "ペニシリンのアレルギーがあります。", "ありがとう、助かりました！", "姉の真理は看護師です。", "うちの猫はミソという名前で、十二歳です。", "二年前からチェロを習っています。", "歯医者の予約は金曜日です。", "肉は食べません。", "車のブレーキを交換しないといけません。", "おやすみ、また明日。"]
  questions: {"私は何という名前？": 花子, "私はどこに住んでいますか？": 福岡, "アモキシシリンを飲んでも大丈夫？": ペニシリン, "姉の仕事は何ですか？": 真理, "私のペットは何歳？": ミソ, "私は何の楽器を弾きますか？": チェロ}
  small_talk: ["こんにちは、調子はどう？", "どうもありがとう！", "おやすみなさい", "あはは、いいね", "了解です", "よい週末を"]
  unrelated: ["モンゴルの首都はどこですか？", "ブラックホールはどうやってできますか？", "17かける23は？", "『戦争と平和』を書いたのは誰？", "空はなぜ青いのですか？", "卵は何分ゆでますか？"]
