web: trueloop web --host 0.0.0.0
worker: trueloop worker
