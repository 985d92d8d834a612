//! Swizzles, which the host has from glam's traits. Each is here once, for all vectors with its lanes.

use super::types::{HasZ, Vector, Width};
use crate::cube;
use crate::lower::probe::NoMethodComesBefore;
use crate::lower::{Flow, Lowerer, Value};
use crate::mirror::record::{fields, pack};

fn lanes(name: &str) -> impl Iterator<Item = usize> {
    name.trim_start_matches("with_").chars().filter_map(|letter| "xyzw".find(letter))
}

fn read(cx: &mut Lowerer, name: &str, vector: &Value) -> Flow<Vec<Value>> {
    let all = fields(cx, vector)?;
    Ok(lanes(name).map(|lane| all[lane].clone()).collect())
}

fn replace(cx: &mut Lowerer, name: &str, args: &[Value]) -> Flow<Vec<Value>> {
    let mut all = fields(cx, &args[0])?;
    for (lane, new) in lanes(name).zip(fields(cx, &args[1])?) {
        all[lane] = new;
    }
    Ok(all)
}

macro_rules! swizzles {
    (
        $methods:ident $decoys:ident [$($bound:tt)*]
        $($result:ident { $($name:ident)* })*
        $(; $new:ident { $($with:ident)* })*
    ) => {
        #[cube(extension = $methods: $($bound)*)]
        impl<V: $($bound)*> V {
            $($(
                fn $name(self) -> Self::$result {
                    intrinsic!(|cx, args| read(cx, stringify!($name), &args[0])
                        .and_then(|lanes| pack::<Self::$result>(cx, &lanes)))
                }
            )*)*
            $($(
                fn $with(self, new: Self::$new) -> Self {
                    intrinsic!(|cx, args| replace(cx, stringify!($with), args)
                        .and_then(|lanes| pack::<Self>(cx, &lanes)))
                }
            )*)*
        }

        pub trait $decoys {
            $($(fn $name(&self) -> NoMethodComesBefore { NoMethodComesBefore })*)*
            $($(fn $with(&self) -> NoMethodComesBefore { NoMethodComesBefore })*)*
        }

        impl<V: $($bound)*> $decoys for V {}
    };
}

/// These keep a swizzle from standing for a user's method that takes a reference, as those of the
/// `number_traits` do.
pub mod decoys {
    pub use super::{DepthDecoys as _, FourthDecoys as _, PlanarDecoys as _};
}

swizzles! {
    PlanarSwizzles PlanarDecoys [Vector]
    Two {
        xx xy yx yy
    }
    Three {
        xxx xxy xyx xyy yxx yxy yyx yyy
    }
    Four {
        xxxx xxxy xxyx xxyy xyxx xyxy xyyx xyyy yxxx yxxy yxyx yxyy yyxx yyxy yyyx yyyy
    }
}

swizzles! {
    DepthSwizzles DepthDecoys [Vector + HasZ]
    Two {
        xz yz zx zy zz
    }
    Three {
        xxz xyz xzx xzy xzz yxz yyz yzx yzy yzz zxx zxy zxz zyx zyy zyz zzx zzy zzz
    }
    Four {
        xxxz xxyz xxzx xxzy xxzz xyxz xyyz xyzx xyzy xyzz xzxx xzxy xzxz xzyx xzyy xzyz
        xzzx xzzy xzzz yxxz yxyz yxzx yxzy yxzz yyxz yyyz yyzx yyzy yyzz yzxx yzxy yzxz
        yzyx yzyy yzyz yzzx yzzy yzzz zxxx zxxy zxxz zxyx zxyy zxyz zxzx zxzy zxzz zyxx
        zyxy zyxz zyyx zyyy zyyz zyzx zyzy zyzz zzxx zzxy zzxz zzyx zzyy zzyz zzzx zzzy
        zzzz
    }
    ; Two {
        with_xy with_xz with_yx with_yz with_zx with_zy
    }
}

swizzles! {
    FourthSwizzles FourthDecoys [Vector + Width<4>]
    Two {
        xw yw zw wx wy wz ww
    }
    Three {
        xxw xyw xzw xwx xwy xwz xww yxw yyw yzw ywx ywy ywz yww zxw zyw zzw zwx zwy zwz
        zww wxx wxy wxz wxw wyx wyy wyz wyw wzx wzy wzz wzw wwx wwy wwz www
    }
    Four {
        xxxw xxyw xxzw xxwx xxwy xxwz xxww xyxw xyyw xyzw xywx xywy xywz xyww xzxw xzyw
        xzzw xzwx xzwy xzwz xzww xwxx xwxy xwxz xwxw xwyx xwyy xwyz xwyw xwzx xwzy xwzz
        xwzw xwwx xwwy xwwz xwww yxxw yxyw yxzw yxwx yxwy yxwz yxww yyxw yyyw yyzw yywx
        yywy yywz yyww yzxw yzyw yzzw yzwx yzwy yzwz yzww ywxx ywxy ywxz ywxw ywyx ywyy
        ywyz ywyw ywzx ywzy ywzz ywzw ywwx ywwy ywwz ywww zxxw zxyw zxzw zxwx zxwy zxwz
        zxww zyxw zyyw zyzw zywx zywy zywz zyww zzxw zzyw zzzw zzwx zzwy zzwz zzww zwxx
        zwxy zwxz zwxw zwyx zwyy zwyz zwyw zwzx zwzy zwzz zwzw zwwx zwwy zwwz zwww wxxx
        wxxy wxxz wxxw wxyx wxyy wxyz wxyw wxzx wxzy wxzz wxzw wxwx wxwy wxwz wxww wyxx
        wyxy wyxz wyxw wyyx wyyy wyyz wyyw wyzx wyzy wyzz wyzw wywx wywy wywz wyww wzxx
        wzxy wzxz wzxw wzyx wzyy wzyz wzyw wzzx wzzy wzzz wzzw wzwx wzwy wzwz wzww wwxx
        wwxy wwxz wwxw wwyx wwyy wwyz wwyw wwzx wwzy wwzz wwzw wwwx wwwy wwwz wwww
    }
    ; Two {
        with_xw with_yw with_zw with_wx with_wy with_wz
    }
    ; Three {
        with_xyz with_xyw with_xzy with_xzw with_xwy with_xwz with_yxz with_yxw with_yzx
        with_yzw with_ywx with_ywz with_zxy with_zxw with_zyx with_zyw with_zwx with_zwy
        with_wxy with_wxz with_wyx with_wyz with_wzx with_wzy
    }
}
